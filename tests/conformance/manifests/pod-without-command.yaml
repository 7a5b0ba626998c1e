# With no `command`, the image's own is looked up, also for a step whose stdout is read.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: pod-without-command-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: say, template: bare}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.say.outputs.result}}'}]}
  - name: bare
    container: {image: busybox, args: [echo, from args]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
