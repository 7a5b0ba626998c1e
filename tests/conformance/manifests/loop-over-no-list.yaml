# `withParam` is given text that is not a JSON list, in steps and in a DAG.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-over-no-list-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: v, value: 'a, b'}]}
  templates:
  - name: main
    steps:
    - - {name: in-steps, template: in-steps}
      - {name: in-dag, template: in-dag}
  - name: in-steps
    steps:
    - - name: fan
        template: show
        withParam: '{{workflow.parameters.v}}'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
  - name: in-dag
    dag:
      tasks:
      - name: fan
        template: show
        withParam: '{{workflow.parameters.v}}'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
