# A step that times out before it starts, and has `continueOn`.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: timeout-with-continue-on-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: late, template: late, continueOn: {failed: true}}
    - - name: after
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.late.status}}'}]}
  - name: late
    timeout: 3s
    nodeSelector: {no-such: node}
    container: {image: busybox, command: [sh, -c, exit 0]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
