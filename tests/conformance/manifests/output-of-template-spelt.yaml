# How an output's expression becomes text when it gives something else.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-of-template-spelt-}
spec:
  entrypoint: main
  templates:
  - name: main
    outputs:
      parameters:
      - {name: number, valueFrom: {expression: 7 / 2}}
      - {name: whole, valueFrom: {expression: 4 / 2}}
      - {name: large, valueFrom: {expression: 1e21 * 1}}
      - {name: truth, valueFrom: {expression: 1 < 2}}
      - {name: list, valueFrom: {expression: "[1, 'a']"}}
      - {name: map, valueFrom: {expression: 'fromJSON(''{"b": 1, "a": [2]}'')'}}
      - {name: fallback, valueFrom: {expression: nil, default: none}}
    steps:
    - - {name: x, template: pass}
  - name: pass
    suspend: {duration: '0'}
