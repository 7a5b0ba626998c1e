# A suspend template whose duration passes before anyone supplies its output.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: suspend-times-out-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: ask, template: ask}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.ask.outputs.parameters.answer}}'}]}
  - name: ask
    suspend: {duration: '1'}
    outputs: {parameters: [{name: answer, valueFrom: {supplied: {}, default: nobody}}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
