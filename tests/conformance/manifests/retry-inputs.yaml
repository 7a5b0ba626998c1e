# An attempt's inputs and its steps' arguments see `retries`.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-inputs-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: again, template: inner}
  - name: inner
    inputs: {parameters: [{name: attempt, value: '{{retries}}'}]}
    retryStrategy: {limit: 1}
    steps:
    - - name: count
        template: show
        arguments:
          parameters:
          - {name: v, value: '{{inputs.parameters.attempt}}'}
          - {name: w, value: '{{=asInt(retries) + 1}}'}
    - - name: check
        template: code
        arguments: {parameters: [{name: v, value: '{{=1 - asInt(retries)}}'}]}
  - name: show
    inputs: {parameters: [{name: v, default: ''}, {name: w, default: ''}]}
    suspend: {duration: '0'}
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
