{{- $name := include "tallyflow.name" . -}}
{{- $labels := include "tallyflow.labels" . -}}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (fromYaml $labels) (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  # The alerts and the dashboard look for job="tallyflow".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "tallyflow.selector" (list . "controller") | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (fromYaml $labels) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (fromYaml $labels) (.Values.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  tallyflow.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
