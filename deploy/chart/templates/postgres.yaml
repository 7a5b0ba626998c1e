{{- if .Values.postgres.enabled -}}
{{- $name := include "tallyflow.databaseSecret" . -}}
{{- $selector := include "tallyflow.selector" (list . "postgres") -}}
{{- $persistence := .Values.postgres.persistence -}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" "" | b64dec -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
  {{- if $persistence.enabled }}
  annotations:
    # The volume outlives the release, so its password must too.
    helm.sh/resource-policy: keep
  {{- end }}
data:
  host: {{ printf "%s.%s.svc" $name .Release.Namespace | b64enc }}
  dbname: {{ b64enc "tallyflow" }}
  username: {{ b64enc "tallyflow" }}
  password: {{ coalesce .Values.postgres.password $kept (randAlphaNum 32) | b64enc }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  ports:
    - {name: postgres, port: 5432}
  selector:
    {{- $selector | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.postgres.podSecurityContext | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          command:
            - sh
            - -c
            - {{ .Files.Get "files/start-postgres.sh" | quote }}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: PGHOST, value: 127.0.0.1}
            - {name: PGUSER, value: tallyflow}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready]}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- include "tallyflow.restricted" . | nindent 10 }}
          resources:
            {{- toYaml .Values.postgres.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  {{- if $persistence.enabled }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $persistence.size }}}
  {{- else }}
      volumes:
        - {name: data, emptyDir: {}}
  {{- end }}
{{- end }}
