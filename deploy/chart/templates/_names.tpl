{{/* Short enough that the longest suffix, and a StatefulSet's revision hash, fit in a label. */}}
{{- define "tallyflow.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tallyflow" .Release.Name) (contains "tallyflow" .Release.Name) -}}
{{- $name | trunc 43 | trimSuffix "-" -}}
{{- end }}

{{- define "tallyflow.labels" -}}
app.kubernetes.io/name: tallyflow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and a component. */}}
{{- define "tallyflow.selector" -}}
{{ include "tallyflow.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tallyflow.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "tallyflow.databaseSecret" -}}
{{- if .Values.postgres.enabled -}}
{{- if or .Values.database.migrationSecret .Values.database.ca.secret .Values.database.ca.configMap -}}
{{- fail "The bundled Postgres has one role and no TLS: unset postgres.enabled, or database.migrationSecret and database.ca." -}}
{{- end -}}
{{ include "tallyflow.name" . }}-postgres
{{- else -}}
{{ required "There is no database: set database.secret, or postgres.enabled=true for a first try." .Values.database.secret }}
{{- end -}}
{{- end }}
