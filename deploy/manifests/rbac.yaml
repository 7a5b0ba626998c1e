# Written by `make manifests` from chart/templates/rbac.yaml. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tallyflow
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tallyflow
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [argoproj.io], resources: [cronworkflows], verbs: [get, list, watch, patch]}
  # Some clusters ask for this of whoever makes one of these the owner of another object.
  - {apiGroups: [argoproj.io], resources: [workflows/finalizers, cronworkflows/finalizers], verbs: [update]}
  - {apiGroups: [argoproj.io], resources: [workflowtemplates], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [clusterworkflowtemplates], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/log, configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tallyflow
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tallyflow}
subjects:
  - {kind: ServiceAccount, name: tallyflow, namespace: "tallyflow"}
