# A template passes one of its inputs on as an output.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-from-input-}
spec:
  entrypoint: main
  templates:
  - name: main
    inputs: {parameters: [{name: v, value: x}]}
    outputs: {parameters: [{name: val, valueFrom: {parameter: '{{inputs.parameters.v}}'}}]}
    steps:
    - - {name: work, template: pass}
  - name: pass
    suspend: {duration: '0'}
