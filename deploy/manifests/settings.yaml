# Written by `make manifests` from chart/templates/settings.yaml. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tallyflow
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
  annotations:
    tallyflow.dev/executor-image: "tallyflow:0.1.0"
data: {}
