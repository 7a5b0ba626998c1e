# Each item is a nested template, whose outputs are gathered and looped over in turn.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-of-templates-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: fan
        template: inner
        withItems: [1, 2]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: next
        template: show
        depends: fan
        withParam: '{{tasks.fan.outputs.parameters}}'
        arguments: {parameters: [{name: v, value: '{{item.twice}}'}]}
  - name: inner
    inputs: {parameters: [{name: v}]}
    outputs:
      parameters:
      - {name: twice, valueFrom: {expression: asInt(inputs.parameters.v) * 2}}
    steps:
    - - name: one
        template: show
        arguments: {parameters: [{name: v, value: '{{inputs.parameters.v}}'}]}
    - - {name: two, template: pass}
      - {name: three, template: pass}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
  - name: pass
    suspend: {duration: '0'}
