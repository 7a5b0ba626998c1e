# A hook that fires while its step runs is given that step's variables.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: hook-arguments-}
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
            arguments: {parameters: [{name: v, value: '{{steps.work.status}}'}]}
        arguments: {parameters: [{name: v, value: '4'}]}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
