# An input takes its caller's argument, then its value, then its default. Scalars become text as Go spells
# them.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: parameter-priority-}
spec:
  entrypoint: main
  arguments:
    parameters:
    - {name: size, value: m, enum: [s, m]}
    - {name: unused, value: a "quoted" <word>}
  templates:
  - name: main
    inputs:
      parameters:
      - {name: size, enum: [s, m], description: How big}
      - {name: extra, default: 7}
    steps:
    - - name: given
        template: three
        arguments: {parameters: [{name: a, value: argument}, {name: b, value: argument}]}
      - {name: own, template: three}
      - name: spelt
        template: show
        arguments:
          parameters:
          - {name: whole, value: 1.0}
          - {name: fraction, value: 2.5}
          - {name: large, value: 12345678901}
          - {name: truth, value: true}
          - {name: empty, value: ''}
      - name: all
        template: show
        arguments:
          parameters:
          - {name: inputs, value: '{{inputs.parameters}}'}
          - {name: workflow, value: '{{workflow.parameters.json}}'}
          - {name: bare, value: '{{workflow.parameters}}'}
  - name: three
    inputs:
      parameters:
      - {name: a, value: value, default: default}
      - {name: b, default: default}
      - {name: c, default: '{{workflow.parameters.size}}'}
    suspend: {duration: '0'}
  - name: show
    inputs:
      parameters:
      - {name: whole, default: ''}
      - {name: fraction, default: ''}
      - {name: large, default: ''}
      - {name: truth, default: ''}
      - {name: empty, default: ''}
      - {name: inputs, default: ''}
      - {name: workflow, default: ''}
      - {name: bare, default: ''}
    suspend: {duration: '0'}
