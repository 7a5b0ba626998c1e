# What a failing lifecycle hook does to a step, to a task and to the workflow.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: hook-fails-}
spec:
  entrypoint: main
  hooks: {h: {template: bad, expression: 'true'}}
  templates:
  - name: main
    steps:
    - - name: work
        template: wait
        hooks: {h: {template: bad, expression: 'true'}}
        arguments: {parameters: [{name: v, value: '3'}]}
    - - {name: graph, template: graph}
  - name: graph
    dag:
      tasks:
      - name: work
        template: wait
        hooks: {h: {template: bad, expression: 'true'}}
        arguments: {parameters: [{name: v, value: '3'}]}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
