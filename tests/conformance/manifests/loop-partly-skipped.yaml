# Skipped items add nothing to what is gathered, in steps and in a DAG.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-partly-skipped-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: fan
        template: inner
        withItems: [1, 2]
        when: '{{item}} == 2'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.fan.outputs.parameters.same}}'}]}
    - - {name: graph, template: graph}
  - name: graph
    dag:
      tasks:
      - name: fan
        template: inner
        withItems: [1, 2]
        when: '{{item}} == 2'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: read
        template: show
        depends: fan
        arguments:
          parameters:
          - name: v
            value: '{{tasks.fan.outputs.parameters.same}} {{tasks.fan.outputs.parameters}}'
  - name: inner
    inputs: {parameters: [{name: v}]}
    outputs: {parameters: [{name: same, valueFrom: {expression: inputs.parameters.v}}]}
    steps:
    - - {name: work, template: pass}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
  - name: pass
    suspend: {duration: '0'}
