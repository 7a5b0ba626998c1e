{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tallyflow.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tallyflow.labels" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [controller, uninstall]}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - ports: [{port: metrics}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  egress:
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- if .Values.server.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tallyflow.name" . }}-server
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tallyflow.selector" (list . "server") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.serverFrom }}
  ingress:
    - ports: [{port: web}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  egress:
    {{- concat .Values.networkPolicy.egress .Values.networkPolicy.serverEgress | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.postgres.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tallyflow.name" . }}-postgres
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tallyflow.selector" (list . "postgres") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: postgres}]
      from:
        - podSelector:
            matchLabels:
              {{- include "tallyflow.labels" . | nindent 14 }}
        {{- with .Values.networkPolicy.postgresFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
