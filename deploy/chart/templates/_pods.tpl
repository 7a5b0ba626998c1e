{{/*
What the pods that run our image have in common. A context may have an `account`, `resources` and a `databaseSecret`
to use in place of the controller's.
*/}}

{{- define "tallyflow.pod" -}}
serviceAccountName: {{ .account | default (include "tallyflow.name" .) }}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{- dict $field . | toYaml | nindent 0 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root context and a component. */}}
{{- define "tallyflow.spread" -}}
{{- $spread := (first .).Values.topologySpread -}}
{{- $selector := include "tallyflow.selector" . -}}
topologySpreadConstraints: {{- if not $spread.keys }} []{{ end }}
  {{- range $spread.keys }}
  - topologyKey: {{ quote . }}
    maxSkew: 1
    whenUnsatisfiable: {{ $spread.whenUnsatisfiable }}
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- $selector | nindent 8 }}
  {{- end }}
{{- end }}

{{- define "tallyflow.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
{{- end }}

{{- define "tallyflow.container" -}}
image: {{ include "tallyflow.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "tallyflow.restricted" . }}
resources:
  {{- toYaml (hasKey . "resources" | ternary .resources .Values.resources) | nindent 2 }}
{{- end }}

{{/*
A container that runs `tally`. Takes the root context and the volume that has its database.
Secrets are mounted whole, never as variables or by subPath, so that the kubelet keeps them current.
*/}}
{{- define "tallyflow.tally" -}}
{{- $ := first . -}}
{{- $ca := or $.Values.database.ca.secret $.Values.database.ca.configMap -}}
{{ include "tallyflow.container" $ }}
env:
  - {name: TALLY_SETTINGS_FILE, value: /etc/tallyflow/settings}
  - {name: TALLY_EXECUTOR_IMAGE, value: {{ include "tallyflow.image" $ | quote }}}
  - {name: TALLY_DATABASE_DIR, value: /etc/tallyflow/database}
  {{- if $ca }}
  - {name: TALLY_DATABASE_CA_FILE, value: /etc/tallyflow/database-ca/ca.crt}
  {{- end }}
  {{- with $.Values.workflowNamespace }}
  - {name: TALLY_NAMESPACE, value: {{ quote . }}}
  {{- end }}
  {{- with $.Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
volumeMounts:
  - {name: settings, mountPath: /etc/tallyflow/settings, readOnly: true}
  - {name: {{ last . }}, mountPath: /etc/tallyflow/database, readOnly: true}
  {{- if $ca }}
  - {name: database-ca, mountPath: /etc/tallyflow/database-ca, readOnly: true}
  {{- end }}
{{- end }}

{{- define "tallyflow.volumes" -}}
- name: settings
  configMap: {name: {{ include "tallyflow.name" . }}}
- name: database
  secret: {secretName: {{ .databaseSecret | default (include "tallyflow.databaseSecret" .) | quote }}}
{{- with .Values.database.ca }}
{{- if and .secret .configMap }}
{{- fail "Both database.ca.secret and database.ca.configMap are set: keep one." }}
{{- else if or .secret .configMap }}
- name: database-ca
  {{- if .secret }}
  secret:
    secretName: {{ quote .secret }}
  {{- else }}
  configMap:
    name: {{ quote .configMap }}
  {{- end }}
    {{- /* Only this key: CloudNativePG keeps the CA's private key beside it. */}}
    items: [{key: {{ quote .key }}, path: ca.crt}]
{{- end }}
{{- end }}
{{- end }}
