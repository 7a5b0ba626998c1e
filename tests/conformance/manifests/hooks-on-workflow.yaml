# The workflow's hooks fire on its status, before its exit handler.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: hooks-on-workflow-}
spec:
  entrypoint: main
  hooks:
    running:
      template: show
      expression: "workflow.status == 'Running'"
      arguments: {parameters: [{name: v, value: '{{workflow.status}}'}]}
    succeeded:
      template: show
      expression: "workflow.status == 'Succeeded'"
      arguments: {parameters: [{name: v, value: '{{workflow.status}}'}]}
    failed:
      template: show
      expression: "workflow.status == 'Failed'"
      arguments: {parameters: [{name: v, value: '{{workflow.status}}'}]}
    exit: {template: show, arguments: {parameters: [{name: v, value: the end}]}}
  templates:
  - name: main
    steps:
    - - name: work
        template: wait
        arguments: {parameters: [{name: v, value: '3'}]}
    - - {name: fails, template: bad}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
