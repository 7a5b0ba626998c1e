# `continueOn` covers an Error. A failure ends its group once the others have ended, and no later group
# starts.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: steps-failure-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: errs, template: erring, continueOn: {error: true}}
    - - {name: inner, template: inner}
      - name: beside
        template: wait
        arguments: {parameters: [{name: v, value: '1'}]}
    - - {name: never, template: pass}
  - name: erring
    dag:
      tasks:
      - {name: errs, template: broken}
  - name: inner
    steps:
    - - name: fails
        template: code
        arguments: {parameters: [{name: v, value: '3'}]}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: pass
    suspend: {duration: '0'}
  - name: broken
    inputs:
      parameters:
      - {name: v, valueFrom: {configMapKeyRef: {name: absent, key: v}}}
    suspend: {duration: '0'}
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
