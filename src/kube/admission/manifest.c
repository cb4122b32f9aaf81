#include "kube/admission/manifest.h"

#include "kube/admission/review.h"
#include "kube/admission/tls.h"
#include "kube/admission/values.h"
#include "kube/admission/webhook.h"

#include <event2/http.h>
#include <inttypes.h>

// In these, each $NAME is a whole value, which fill() replaces.
#define METADATA "metadata: {name: warpline-webhook, namespace: $NAMESPACE}\n"
#define LABELS "{app.kubernetes.io/name: warpline-webhook}"
#define NOT_SYSTEM                                        \
    "{key: kubernetes.io/metadata.name, operator: NotIn," \
    " values: [kube-system, kube-public, kube-node-lease, $NAMESPACE]}"
#define WEBHOOK                         \
    "  admissionReviewVersions: [v1]\n" \
    "  failurePolicy: Ignore\n"         \
    "  sideEffects: None\n"             \
    "  timeoutSeconds: 5\n"             \
    "  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]\n"

static const char outline[] =
    "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NAMESPACE}\n"
    "---\napiVersion: v1\nkind: ServiceAccount\n" METADATA "automountServiceAccountToken: false\n"
    "---\napiVersion: v1\nkind: Secret\n" METADATA "type: kubernetes.io/tls\n"
    "data: {tls.crt: $CERTIFICATE, tls.key: $KEY}\n"
    "---\napiVersion: v1\nkind: ConfigMap\n" METADATA "data: {config.yaml: $CONFIG}\n"
    "---\napiVersion: v1\nkind: Service\n" METADATA "spec: {selector: " LABELS
    ", ports: [{name: https, port: 443, targetPort: https}]}\n"
    "---\napiVersion: apps/v1\nkind: Deployment\n" METADATA "spec:\n"
    "  replicas: 2\n"
    "  selector: {matchLabels: " LABELS "}\n"
    "  template:\n"
    "    metadata: {labels: " LABELS ", annotations: {checksum/files: $CHECKSUM}}\n"
    "    spec:\n"
    "      serviceAccountName: warpline-webhook\n"
    "      securityContext:\n"
    "        {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}\n"
    "      containers:\n"
    "      - name: webhook\n"
    "        image: $IMAGE\n"
    "        imagePullPolicy: $PULL\n"
    "        command: [/usr/local/bin/warpline, kube, webhook]\n"
    "        args: [--host, '::', --config, /config/config.yaml, --image, $IMAGE,\n"
    "               --cert, /tls/tls.crt, --key, /tls/tls.key]\n"
    "        ports: [{name: https, containerPort: 8443}]\n"
    "        readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}}\n"
    "        livenessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}}\n"
    "        resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: '1', memory: 256Mi}}\n"
    "        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true,\n"
    "                          capabilities: {drop: [ALL]}}\n"
    "        volumeMounts:\n"
    "        - {name: config, mountPath: /config, readOnly: true}\n"
    "        - {name: tls, mountPath: /tls, readOnly: true}\n"
    "      volumes:\n"
    "      - {name: config, configMap: {name: warpline-webhook}}\n"
    "      - {name: tls, secret: {secretName: warpline-webhook}}\n"
    "---\napiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\n"
    "metadata: {name: warpline-webhook}\n"
    "webhooks:\n"
    "- name: pods.warpline.internal\n" WEBHOOK
    "  namespaceSelector: {matchExpressions: [" NOT_SYSTEM "]}\n"
    "  objectSelector: {matchLabels: {" PROFILE_LABEL ": enabled}}\n"
    "  clientConfig: $POD_CLIENT\n"
    "- name: namespaces.warpline.internal\n" WEBHOOK "  namespaceSelector:\n"
    "    {matchLabels: {" PROFILE_LABEL ": enabled}, matchExpressions: [" NOT_SYSTEM "]}\n"
    "  objectSelector:\n"
    "    matchExpressions: [{key: " PROFILE_LABEL
    ", operator: NotIn, values: [enabled, disabled]}]\n"
    "  clientConfig: $NAMESPACE_CLIENT\n";

// Returns what is to stand in the place of `value`.
static json_t *fill(json_t *value, json_t *blanks)
{
    const char *text = json_string_value(value);
    if (text && text[0] == '$')
        return json_object_get(blanks, text + 1);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set(value, i, fill(json_array_get(value, i), blanks));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set(value, at, fill(json_object_iter_value(at), blanks));
    return value;
}

static json_t *encoded(const struct text *plain)
{
    CLEANUP(text_deinit) struct text text = {0};
    text_append_base64(&text, text_str(plain));
    return text.failed ? NULL : json_string(text_chars(&text));
}

static json_t *make_client(const struct manifest_options *options, const char *route,
                           const struct text *certificate)
{
    if (!options->url)
        return json_pack("{s{ss ss ss} so}", "service", "name", "warpline-webhook", "namespace",
                         options->name_space, "path", route, "caBundle", encoded(certificate));
    struct str base = str_from(options->url);
    base.length -= str_ends_with(base, "/");
    return json_pack("{so so}", "url", json_sprintf("%.*s%s", STR_ARGS(base), route), "caBundle",
                     encoded(certificate));
}

static struct error *name_host(const struct manifest_options *options, struct text *host)
{
    if (!is_dns_label(options->name_space))
        return error_usage("--namespace: '%s' cannot name a namespace", options->name_space);
    if (!options->url) {
        text_format(host, "warpline-webhook.%s.svc", options->name_space);
        return text_check(host);
    }
    struct evhttp_uri *parsed = evhttp_uri_parse(options->url);
    if (parsed && str_is(str_from(evhttp_uri_get_scheme(parsed)), "https")) {
        struct str name = str_from(evhttp_uri_get_host(parsed));
        bool is_bracketed = str_starts_with(name, "[");
        text_append(host, is_bracketed ? (struct str){name.bytes + 1, name.length - 2} : name);
    }
    if (parsed)
        evhttp_uri_free(parsed);
    return host->length ? NULL : error_usage("--url: it takes https://HOST[:PORT]");
}

struct error *write_manifest(const struct manifest_options *options, struct text *out)
{
    CLEANUP(text_deinit) struct text host = {0};
    CLEANUP(text_deinit) struct text certificate = {0};
    CLEANUP(text_deinit) struct text key = {0};
    CLEANUP(text_deinit) struct text config = {0};
    TRY(name_host(options, &host));
    TRY(make_certificate(host.bytes, &certificate, &key));
    TRY(yaml_write(options->config_documents, &config));
    // A change of it restarts the webhook, which reads its configuration only once.
    uint64_t checksum = str_hash(text_str(&config)) ^ str_hash(text_str(&certificate));
    json_auto_t *blanks = json_pack(
        "{ss ss ss ss so so so so so}", "NAMESPACE", options->name_space, "IMAGE",
        config_text(options->config, "image"), "PULL",
        config_text(options->config, "imagePullPolicy"), "CONFIG", text_chars(&config), "CHECKSUM",
        json_sprintf("%016" PRIx64, checksum), "CERTIFICATE", encoded(&certificate), "KEY",
        encoded(&key), "POD_CLIENT", make_client(options, POD_ROUTE, &certificate),
        "NAMESPACE_CLIENT", make_client(options, NAMESPACE_ROUTE, &certificate));
    if (!blanks)
        return &error_no_memory;
    CLEANUP(yaml_file_close) struct yaml_file file = {0};
    TRY(yaml_file_parse(&file, str_from(outline)));
    return yaml_write(fill(file.documents, blanks), out);
}
