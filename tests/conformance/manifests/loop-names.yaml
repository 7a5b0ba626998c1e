# `steps.name` and `tasks.name` in a loop.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-names-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: fan, template: step-name, withItems: [a]}
    - - {name: graph, template: graph}
  - name: graph
    dag:
      tasks:
      - {name: fan, template: task-name, withItems: [c]}
  - name: step-name
    inputs: {parameters: [{name: v, value: '{{steps.name}} {{node.name}}'}]}
    suspend: {duration: '0'}
  - name: task-name
    inputs: {parameters: [{name: v, value: '{{tasks.name}} {{node.name}}'}]}
    suspend: {duration: '0'}
