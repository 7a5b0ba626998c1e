# An argument names a key that one item does not have.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-item-lacks-key-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - name: fan
        template: show
        withItems:
        - {k: 1}
        - {other: 2}
        arguments: {parameters: [{name: v, value: '{{item.k}}'}]}
      - {name: inner, template: inner}
  - name: inner
    steps:
    - - name: fan
        template: show
        withItems:
        - {k: 1}
        - {other: 2}
        arguments: {parameters: [{name: v, value: '{{item.k}}'}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
