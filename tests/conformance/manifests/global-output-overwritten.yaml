# The last step to write a global output wins, and steps in between see the earlier value.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: global-output-overwritten-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: a
        template: export
        arguments: {parameters: [{name: v, value: one}]}
    - - name: between
        template: show
        arguments: {parameters: [{name: v, value: '{{workflow.outputs.parameters.shared}}'}]}
    - - name: b
        template: export
        arguments: {parameters: [{name: v, value: two}]}
    - - name: after
        template: show
        arguments: {parameters: [{name: v, value: '{{=workflow.outputs.parameters.shared}}'}]}
  - name: export
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}, globalName: shared}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
