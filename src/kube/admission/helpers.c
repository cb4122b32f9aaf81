#include "kube/admission/helpers.h"

#include "kube/admission/values.h"
#include "spool/pod.h"

#include <stdlib.h>

#define IMAGE_PROGRAM "/usr/local/bin/warpline"

enum {
    NON_ROOT_USER = 65532
};

json_t *make_own_mount(void)
{
    return json_pack("{ss ss}", "name", VOLUME_NAME, "mountPath", POD_MOUNT);
}

json_t *make_literal(const char *prefix, const char *text)
{
    CLEANUP(text_deinit) struct text word = {0};
    text_append(&word, str_from(prefix));
    for (; *text; text++) {
        if (*text == '$' && (text[1] == '$' || text[1] == '('))
            text_append_char(&word, '$');
        text_append_char(&word, *text);
    }
    return word.failed ? NULL : json_string(text_chars(&word));
}

// Whether any container asks for some of the resource, in `kind`: "requests" or "limits".
static bool asks_for(json_t *spec, const char *kind, const char *resource)
{
    static const char *const lists[] = {"containers", "initContainers"};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        json_t *containers = json_object_get(spec, lists[list]);
        for (size_t i = 0; i < json_array_size(containers); i++) {
            json_t *resources = json_object_get(json_array_get(containers, i), "resources");
            json_t *amount = json_object_get(json_object_get(resources, kind), resource);
            if (json_is_string(amount) ? strtod(json_string_value(amount), NULL) > 0
                                       : json_number_value(amount) > 0)
                return true;
        }
    }
    return false;
}

// Equal requests and limits keep a pod Guaranteed or Burstable, and none keep it BestEffort.
static json_t *make_resources(const struct config *config, json_t *spec)
{
    json_auto_t *amounts = json_object();
    bool has_any = asks_for(spec, "requests", "cpu") || asks_for(spec, "limits", "cpu") ||
                   asks_for(spec, "requests", "memory") || asks_for(spec, "limits", "memory");
    // A budget for the whole pod must cover its containers' requests, and is shared as it is.
    if (has_any && !json_object_size(json_object_get(spec, "resources"))) {
        json_object_set(amounts, "cpu", config_value(config, "collectorCpu"));
        json_object_set(amounts, "memory", config_value(config, "collectorMemory"));
    }
    // The containers' limits add up to the pod's, and emptyDirs count against that. A pod without
    // such a limit must not gain one.
    if (asks_for(spec, "limits", "ephemeral-storage"))
        json_object_set(amounts, "ephemeral-storage", config_value(config, "volumeSize"));
    return json_object_size(amounts) ? json_pack("{sO sO}", "requests", amounts, "limits", amounts)
                                     : json_object();
}

// It meets the restricted Pod Security level, unless the user is root.
static json_t *make_security(const struct config *config, json_t *spec, json_t *model)
{
    json_t *own = json_object_get(model, "securityContext");
    json_t *user = json_object_get(own, "runAsUser");
    user = user ? user : json_object_get(json_object_get(spec, "securityContext"), "runAsUser");
    const char *chosen = config_text(config, "collectorUser");
    json_int_t id = chosen                  ? strtoll(chosen, NULL, 10)
                    : json_is_integer(user) ? json_integer_value(user)
                                            : NON_ROOT_USER;
    return json_pack("{sI sO* sb sb sb s{s[s]} s{ss}}", "runAsUser", id, "runAsGroup",
                     json_object_get(own, "runAsGroup"), "runAsNonRoot", id != 0,
                     "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                     "capabilities", "drop", "ALL", "seccompProfile", "type", "RuntimeDefault");
}

// `value` is a string, an array of them, or NULL.
static void add_flag(json_t *words, const char *flag, json_t *value)
{
    if (json_is_string(value))
        json_array_append_new(words, make_literal(flag, json_string_value(value)));
    for (size_t i = 0; i < json_array_size(value); i++)
        add_flag(words, flag, json_array_get(value, i));
}

static json_t *make_copy_words(const struct config *config, json_t *mounts)
{
    double size = 0;
    error_destroy(parse_quantity(config_text(config, "volumeSize"), &size));
    json_t *words =
        json_pack("[s s o]", "kube", "prepare", json_sprintf("--volume-size=%.0f", size));
    add_flag(words, "--engine=", config_value(config, "engine"));
    add_flag(words, "--nsys=", config_value(config, "nsysPath"));
    add_flag(words, "--include=", config_value(config, "include"));
    add_flag(words, "--exclude=", config_value(config, "exclude"));
    add_flag(words, "--output=", config_value(config, "output"));
    for (size_t i = 0; i < json_array_size(mounts); i++)
        add_flag(words, "--shared=", json_object_get(json_array_get(mounts, i), "mountPath"));
    add_flag(words, "--flag=", config_value(config, "flags"));
    return words;
}

json_t *make_helper_containers(const struct config *config, json_t *spec, json_t *model,
                               json_t *mounts)
{
    json_auto_t *common = json_pack(
        "{sO sO s[s] so so}", "image", config_value(config, "image"), "imagePullPolicy",
        config_value(config, "imagePullPolicy"), "command", IMAGE_PROGRAM, "resources",
        make_resources(config, spec), "securityContext", make_security(config, spec, model));
    json_auto_t *copy =
        json_pack("{ss so s[o]}", "name", COPY_CONTAINER, "args", make_copy_words(config, mounts),
                  "volumeMounts", make_own_mount());

    json_t *words = json_pack("[s s]", "kube", "collect");
    add_flag(words, "--log=", config_value(config, "logOutput"));
    add_flag(words, "--upload=", config_value(config, "upload"));
    json_t *all_mounts = json_pack("[o]", make_own_mount());
    json_array_extend(all_mounts, mounts);
    json_t *variables = json_pack("[{ss ss}]", "name", POD_VARIABLE, "value", POD_MOUNT);
    json_array_extend(variables, config_value(config, "uploadEnv"));
    // An init container that always restarts is a sidecar: it ends after the others, and a Job
    // does not wait for it.
    json_auto_t *collect =
        json_pack("{ss ss so so so}", "name", COLLECT_CONTAINER, "restartPolicy", "Always", "args",
                  words, "env", variables, "volumeMounts", all_mounts);
    if (json_object_update(copy, common) || json_object_update(collect, common))
        return NULL;
    return json_pack("[O O]", copy, collect);
}
