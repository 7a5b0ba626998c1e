apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tallyflow.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
  annotations:
    {{- /* For `tally doctor --configmap`. Each replica has the image in a variable. */}}
    tallyflow.dev/executor-image: {{ include "tallyflow.image" . | quote }}
data: {{- if not .Values.settings }} {}{{ end }}
  {{- range $key, $value := .Values.settings }}
  {{- /* As in Argo's ConfigMap, each key holds YAML. Text is taken to be YAML already. */}}
  {{- dict $key (ternary $value (toYaml $value) (kindIs "string" $value)) | toYaml | nindent 2 }}
  {{- end }}
