# A hook fires once, when its expression first holds.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: hooks-on-steps-and-tasks-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: work
        template: wait
        hooks:
          running:
            template: show
            expression: "steps.work.status == 'Running'"
            arguments: {parameters: [{name: v, value: Running}]}
          succeeded:
            template: show
            expression: "steps.work.status == 'Succeeded'"
            arguments: {parameters: [{name: v, value: Succeeded}]}
          failed:
            template: show
            expression: "steps.work.status == 'Failed'"
            arguments: {parameters: [{name: v, value: Failed}]}
        arguments: {parameters: [{name: v, value: '4'}]}
    - - {name: graph, template: graph}
  - name: graph
    dag:
      tasks:
      - name: work
        template: wait
        hooks:
          running:
            template: show
            expression: "tasks.work.status == 'Running'"
            arguments: {parameters: [{name: v, value: Running}]}
          succeeded:
            template: show
            expression: "tasks.work.status == 'Succeeded'"
            arguments: {parameters: [{name: v, value: Succeeded}]}
          failed:
            template: show
            expression: "tasks.work.status == 'Failed'"
            arguments: {parameters: [{name: v, value: Failed}]}
        arguments: {parameters: [{name: v, value: '4'}]}
      - name: after
        template: wait
        depends: work
        arguments: {parameters: [{name: v, value: '2'}]}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
