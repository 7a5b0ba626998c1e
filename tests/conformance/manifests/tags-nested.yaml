# A tag inside a tag resolves first, a value may hold a tag, and a value stays text whatever it holds.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: tags-nested-}
spec:
  entrypoint: main
  arguments:
    parameters:
    - {name: pick, value: red}
    - {name: red, value: '#f00'}
    - {name: holds-tag, value: 'I am {{workflow.name}}'}
    - {name: awkward, value: "\", \"x\": \\ \t <&> é\nend"}
  templates:
  - name: main
    steps:
    - - name: all
        template: show
        arguments:
          parameters:
          - {name: nested, value: '{{workflow.parameters.{{workflow.parameters.pick}}}}'}
          - {name: spaced, value: '{{ workflow.parameters.red }}'}
          - {name: later, value: '{{workflow.parameters.holds-tag}}'}
          - {name: foreign, value: '{{not.a.variable}} {{ .Values.x }}'}
          - {name: awkward, value: '{{workflow.parameters.awkward}}'}
          - {name: computed, value: "{{=workflow.parameters.awkward + '!'}}"}
  - name: show
    inputs:
      parameters:
      - {name: nested, default: ''}
      - {name: spaced, default: ''}
      - {name: later, default: ''}
      - {name: foreign, default: ''}
      - {name: awkward, default: ''}
      - {name: computed, default: ''}
    suspend: {duration: '0'}
