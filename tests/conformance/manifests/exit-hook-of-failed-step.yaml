# An exit hook runs although its step failed before it wrote the output that the hook is given.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-hook-of-failed-step-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: step
        template: try
        hooks:
          exit:
            template: show
            arguments: {parameters: [{name: v, value: '<{{steps.step.outputs.parameters.val}}>'}]}
      - {name: graph, template: graph}
  - name: graph
    dag:
      tasks:
      - name: task
        template: try
        hooks:
          exit:
            template: show
            arguments: {parameters: [{name: v, value: '<{{tasks.task.outputs.parameters.val}}>'}]}
  - name: try
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
