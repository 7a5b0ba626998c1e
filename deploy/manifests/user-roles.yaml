# Written by `make manifests` from chart/templates/user-roles.yaml. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tallyflow-view
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows, workflowtemplates, cronworkflows, workfloweventbindings, clusterworkflowtemplates]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tallyflow-edit
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows, workflowtemplates, cronworkflows, workfloweventbindings]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
