# A ConfigMap feeds a global, an input and an argument. A default covers a missing key.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: parameter-from-config-map-}
spec:
  entrypoint: main
  arguments:
    parameters:
    - name: colour
      valueFrom: {configMapKeyRef: {name: conformance-settings, key: colour}}
  templates:
  - name: main
    steps:
    - - name: inputs
        template: reader
        arguments: {parameters: [{name: key, value: colour}]}
      - name: global
        template: show
        arguments: {parameters: [{name: v, value: '{{workflow.parameters.colour}}'}]}
      - name: argument
        template: show
        arguments:
          parameters:
          - name: v
            valueFrom: {configMapKeyRef: {name: conformance-settings, key: shape}}
  - name: reader
    inputs:
      parameters:
      - {name: key}
      - name: shape
        valueFrom: {configMapKeyRef: {name: conformance-settings, key: shape}}
      - name: missing
        valueFrom: {configMapKeyRef: {name: conformance-settings, key: missing}, default: fallback}
    suspend: {duration: '0'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: conformance-settings
  labels: {workflows.argoproj.io/configmap-type: Parameter}
data: {colour: red, shape: round}
