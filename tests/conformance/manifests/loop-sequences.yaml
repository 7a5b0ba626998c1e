# A sequence includes its end, counts down, and takes a format.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-sequences-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: count, value: 2}]}
  templates:
  - name: main
    steps:
    - - name: count
        template: show
        withSequence: {count: '{{workflow.parameters.count}}'}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: range
        template: show
        withSequence: {start: 9, end: 10}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: down
        template: show
        withSequence: {start: '1', end: '-1'}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: format
        template: show
        withSequence: {start: '10', count: '2', format: x%02X}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: none
        template: show
        withSequence: {count: '0'}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
