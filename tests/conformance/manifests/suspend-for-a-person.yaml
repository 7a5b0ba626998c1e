# A suspend template waits for its duration, or for a person who supplies its outputs.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: suspend-for-a-person-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: timed
        template: wait
        arguments: {parameters: [{name: v, value: 1s}]}
      - {name: ask, template: ask}
    - - name: read
        template: show
        arguments:
          parameters:
          - name: v
            value: '{{steps.ask.outputs.parameters.answer}} {{steps.ask.outputs.parameters.note}}'
  - name: ask
    suspend: {}
    outputs:
      parameters:
      - {name: answer, valueFrom: {supplied: {}}}
      - {name: note, valueFrom: {supplied: {}, default: none}}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
