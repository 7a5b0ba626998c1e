# An exit handler with a retry strategy, which reads a global output.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-handler-retried-}
spec:
  entrypoint: main
  onExit: finally
  templates:
  - name: main
    steps:
    - - name: make
        template: make
        arguments: {parameters: [{name: v, value: x}]}
  - name: make
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}, globalName: made}]}
  - name: finally
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    retryStrategy: {limit: 2}
    container:
      image: busybox
      command: [sh, -c, 'echo {{workflow.outputs.parameters.made}} > /tmp/out; [ {{retries}} = 1 ]']
