# A step reads an output that a failed step did not write.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-never-written-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: try, template: try, continueOn: {failed: true}}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.try.outputs.parameters.val}}'}]}
  - name: try
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
