{{- define "tallyflow.uninstallMetadata" -}}
name: {{ include "tallyflow.name" . }}-uninstall
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tallyflow.selector" (list . "uninstall") | nindent 2 }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- /*
Steps' pods carry a finalizer that only we take off. This runs before anything is deleted, while the account and the
database are still there, and stops the controller first so that no new pod appears.
*/ -}}
{{- if .Values.releaseOnUninstall -}}
{{- $name := include "tallyflow.name" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tallyflow.uninstallMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "-1"
rules:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ $name }}], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tallyflow.uninstallMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-uninstall}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tallyflow.uninstallMetadata" . | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  template:
    metadata:
      labels:
        {{- include "tallyflow.selector" (list . "uninstall") | nindent 8 }}
    spec:
      {{- include "tallyflow.pod" . | nindent 6 }}
      restartPolicy: Never
      initContainers:
        - name: stop-controller
          command:
            - python
            - -c
            - {{ .Files.Get "files/stop-controller.py" | quote }}
            - {{ .Release.Namespace | quote }}
            - {{ $name }}
            - app.kubernetes.io/name=tallyflow,app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/component=controller
          {{- include "tallyflow.container" . | nindent 10 }}
      containers:
        - name: release
          args: [release, --wait=30]
          {{- include "tallyflow.tally" (list . "database") | nindent 10 }}
      volumes:
        {{- include "tallyflow.volumes" . | nindent 8 }}
{{- end }}
