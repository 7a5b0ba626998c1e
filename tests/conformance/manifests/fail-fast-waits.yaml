# `failFast` lets a running step end, starts no other, and overrides `continueOn`.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: fail-fast-waits-}
spec:
  entrypoint: main
  templates:
  - name: main
    failFast: true
    steps:
    - - name: fails
        template: code
        continueOn: {failed: true}
        arguments: {parameters: [{name: v, value: '1'}]}
      - {name: slow, template: slow}
    - - {name: never, template: pass}
  - name: slow
    container: {image: busybox, command: [sh, -c, sleep 8]}
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
  - name: pass
    suspend: {duration: '0'}
