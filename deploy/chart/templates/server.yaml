{{- if .Values.server.enabled -}}
{{- $name := printf "%s-server" (include "tallyflow.name" .) -}}
{{- $selector := include "tallyflow.selector" (list . "server") -}}
{{- $server := .Values.server -}}
{{- $own := dict "Values" .Values "Chart" .Chart "Release" .Release "account" $name "resources" $server.resources -}}
{{- $_ := set $own "databaseSecret" $server.database.secret -}}
{{- if and $server.tls.secret (not $server.tls.enabled) -}}
{{- fail "Both server.tls.secret and server.tls.enabled=false are set: keep one." -}}
{{- end -}}
# No role is bound to it. The server reaches Kubernetes only with its callers' tokens.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
spec:
  replicas: {{ $server.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml $selector) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tallyflow.pod" $own | nindent 6 }}
      {{- include "tallyflow.spread" (list . "server") | nindent 6 }}
      containers:
        - name: server
          args:
            - server
            - --address=
            # For the migration, which the controller's pods run.
            - --wait=240
            {{- if not $server.tls.enabled }}
            - --secure=false
            {{- else if $server.tls.secret }}
            - --tls-dir=/etc/tallyflow/tls
            {{- end }}
            {{- range $server.artifactHosts }}
            - {{ printf "--artifact-host=%s" . | quote }}
            {{- end }}
            {{- range $server.args }}
            - {{ quote . }}
            {{- end }}
          {{- include "tallyflow.tally" (list $own "database") | nindent 10 }}
            {{- if $server.tls.secret }}
            - {name: tls, mountPath: /etc/tallyflow/tls, readOnly: true}
            {{- else }}
            - {name: tls, mountPath: /tmp}
            {{- end }}
          ports:
            - {name: web, containerPort: 2746}
          {{- $probe := printf "{path: /healthz, port: web, scheme: %s}" (ternary "HTTPS" "HTTP" $server.tls.enabled) }}
          startupProbe:
            httpGet: {{ $probe }}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {{ $probe }}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {{ $probe }}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending to a pod for a moment after it is told to stop.
            preStop:
              exec: {command: [/bin/busybox, sleep, "3"]}
      volumes:
        {{- include "tallyflow.volumes" $own | nindent 8 }}
        - name: tls
          {{- if $server.tls.secret }}
          secret: {secretName: {{ quote $server.tls.secret }}}
          {{- else }}
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
  {{- with $server.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $server.service.type }}
  ports:
    - {name: web, port: 2746, targetPort: web, appProtocol: {{ ternary "https" "http" $server.tls.enabled }}}
  selector:
    {{- $selector | nindent 4 }}
{{- end }}
