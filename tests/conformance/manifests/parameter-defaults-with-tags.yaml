# A default may name another input, or compute its value.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: parameter-defaults-with-tags-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: a
        template: inner
        arguments: {parameters: [{name: first, value: '1'}]}
  - name: inner
    inputs:
      parameters:
      - {name: first}
      - {name: second, default: 'after {{inputs.parameters.first}}'}
      - {name: third, value: "{{=workflow.name + '!'}}"}
    steps:
    - - name: read
        template: show
        arguments:
          parameters: [{name: v, value: '{{inputs.parameters.second}} {{inputs.parameters.third}}'}]
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
