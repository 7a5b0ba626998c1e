{{- $name := include "tallyflow.name" . -}}
{{- $only := .Values.workflowNamespace -}}
{{- $role := ternary "ClusterRole" "Role" (empty $only) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $name }}
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [argoproj.io], resources: [cronworkflows], verbs: [get, list, watch, patch]}
  # Some clusters ask for this of whoever makes one of these the owner of another object.
  - {apiGroups: [argoproj.io], resources: [workflows/finalizers, cronworkflows/finalizers], verbs: [update]}
  - {apiGroups: [argoproj.io], resources: [workflowtemplates], verbs: [get]}
  {{- if not $only }}
  - {apiGroups: [argoproj.io], resources: [clusterworkflowtemplates], verbs: [get]}
  {{- end }}
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/log, configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, get, delete]}
  {{- if (.Values.settings).readPullSecrets }}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $name }}
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tallyflow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
