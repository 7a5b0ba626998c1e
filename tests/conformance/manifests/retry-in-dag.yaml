# What follows a retried task hangs from its last attempt, and reads that attempt's outputs.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-in-dag-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: again
        template: flaky
        arguments: {parameters: [{name: v, value: x}]}
      - name: read
        template: show
        depends: again
        arguments:
          parameters:
          - name: v
            value: '{{tasks.again.outputs.parameters.val}} {{tasks.again.outputs.result}} {{tasks.again.id}}'
      - {name: nested, template: nested, depends: read}
      - {name: end, template: pass, depends: nested}
  - name: flaky
    inputs: {parameters: [{name: v}]}
    retryStrategy: {limit: 1}
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    container:
      image: busybox
      command: [sh, -c, 'echo {{inputs.parameters.v}}{{retries}} | tee /tmp/out; [ {{retries}} = 1 ]']
  - name: nested
    retryStrategy: {limit: 1}
    steps:
    - - name: inside
        template: show
        arguments: {parameters: [{name: v, value: '{{retries}}'}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
  - name: pass
    suspend: {duration: '0'}
