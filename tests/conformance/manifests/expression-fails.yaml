# An expression that cannot be evaluated with the value that it is given.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: expression-fails-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: word
        template: emit
        arguments: {parameters: [{name: v, value: many}]}
    - - name: count
        template: show
        arguments: {parameters: [{name: v, value: '{{=asInt(steps.word.outputs.parameters.val) + 1}}'}]}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
