# The default of an output also covers a step that failed.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-default-of-failed-step-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: try, template: try}
      - name: read
        template: show
        depends: try.Failed
        arguments: {parameters: [{name: v, value: '{{tasks.try.outputs.parameters.val}}'}]}
  - name: try
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out, default: fallback}}]}
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
