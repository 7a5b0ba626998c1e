# A template calls itself until `when` stops it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: recursion-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: count, value: 2}]}
  templates:
  - name: main
    inputs: {parameters: [{name: count}]}
    steps:
    - - name: down
        template: main
        when: '{{inputs.parameters.count}} > 0'
        arguments: {parameters: [{name: count, value: '{{=asInt(inputs.parameters.count) - 1}}'}]}
    - - name: up
        template: show
        arguments: {parameters: [{name: v, value: '{{inputs.parameters.count}}'}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
