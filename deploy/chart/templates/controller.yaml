{{- $name := include "tallyflow.name" . -}}
{{- $selector := include "tallyflow.selector" (list . "controller") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
spec:
  replicas: {{ .Values.replicas }}
  # An old replica goes only when a new one has migrated and is ready.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml $selector) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: controller
        {{- with (.Values.settings).instanceID }}
        # The one setting that takes a restart.
        tallyflow.dev/instance-id: {{ quote . }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "tallyflow.pod" . | nindent 6 }}
      {{- include "tallyflow.spread" (list . "controller") | nindent 6 }}
      initContainers:
        {{- if .Values.postgres.enabled }}
        # Postgres starts when we do. Failing until it is up would cost ever longer back-offs.
        - name: wait-for-postgres
          command:
            - /bin/busybox
            - sh
            - -c
            - trap 'exit 1' TERM; until nc -w 2 {{ $name }}-postgres 5432 </dev/null; do sleep 1; done
          {{- include "tallyflow.container" . | nindent 10 }}
        {{- end }}
        # Of two that start at once, one waits for the other's lock.
        - name: migrate
          args: [migrate]
          {{- $volume := ternary "database" "migration" (empty .Values.database.migrationSecret) }}
          {{- include "tallyflow.tally" (list . $volume) | nindent 10 }}
        {{- if .Values.database.migrationSecret }}
        - name: grant
          {{- $missing := "With database.migrationSecret, set database.controllerRole to the role in database.secret." }}
          args: [grant, run, {{ required $missing .Values.database.controllerRole | quote }}]
          {{- include "tallyflow.tally" (list . "migration") | nindent 10 }}
        {{- end }}
        {{- if and .Values.server.enabled .Values.server.database.secret }}
        # Here, so that the server's pods never hold the owner's password.
        - name: grant-server
          {{- $missing := "With server.database.secret, set server.database.role to the role in it." }}
          args: [grant, serve, {{ required $missing .Values.server.database.role | quote }}]
          {{- include "tallyflow.tally" (list . $volume) | nindent 10 }}
        {{- end }}
      containers:
        - name: controller
          args: [controller]
          {{- include "tallyflow.tally" (list . "database") | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
      volumes:
        {{- include "tallyflow.volumes" . | nindent 8 }}
        {{- with .Values.database.migrationSecret }}
        - name: migration
          secret: {secretName: {{ quote . }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics matter.
  publishNotReadyAddresses: true
  ports:
    - {name: metrics, port: 8081, targetPort: metrics}
  selector:
    {{- $selector | nindent 4 }}
{{- if .Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  # No replica is ready while Postgres is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
