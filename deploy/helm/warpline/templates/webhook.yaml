{{- $name := printf "%s-webhook" .Release.Name | trunc 63 }}
{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "imagePullPolicy" (default .Values.imagePullPolicy $config.imagePullPolicy) }}
{{- if .Values.profile }}{{ $_ := set $config "profile" .Values.profile }}{{ end }}
{{- /* An upgrade keeps the certificate, so that no pod is missed while it rolls out. */}}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $tls }}
{{- $made := genSelfSignedCert "warpline-webhook" nil (list (printf "%s.%s.svc" $name .Release.Namespace)) 3650 }}
{{- $tls = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
type: kubernetes.io/tls
data: {{ toJson $tls }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
spec:
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
      annotations: {checksum/files: {{ toJson $config | sha256sum | quote }}}
    spec:
      serviceAccountName: {{ $name }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: webhook
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [/usr/local/bin/warpline, kube, webhook]
          args: [--host, "::", --config, /config/config.yaml, --image, {{ quote .Values.image }},
                 --cert, /tls/tls.crt, --key, /tls/tls.key]
          ports: [{name: https, containerPort: 8443}]
          readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}}
          livenessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: tls, secret: {secretName: {{ $name }}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: {{ $name }}}
webhooks:
{{- range $labelled := list "pods" "namespaces" }}
  - name: {{ $labelled }}.warpline.internal
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    clientConfig:
      caBundle: {{ get $tls "tls.crt" }}
      service:
        name: {{ $name }}
        namespace: {{ quote $.Release.Namespace }}
        path: {{ eq $labelled "pods" | ternary "/mutate" "/mutate/namespace" }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ append $.Values.excludedNamespaces $.Release.Namespace | toJson }}
    {{- if eq $labelled "pods" }}
    objectSelector:
      matchLabels: {warpline-profile: enabled}
    {{- else }}
      matchLabels: {warpline-profile: enabled}
    objectSelector:
      matchExpressions: [{key: warpline-profile, operator: NotIn, values: [enabled, disabled]}]
    {{- end }}
{{- end }}
