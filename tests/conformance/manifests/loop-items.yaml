# How scalars, maps and lists become node names and values.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-items-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: scalars
        template: show
        withItems: [a (b), 1.5, true, 10000000, '']
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: maps
        template: show
        withItems:
        - {z: 1, a: x y}
        - {z: [1, '2'], a: {k: null}}
        arguments:
          parameters:
          - {name: v, value: '{{item}}'}
          - {name: w, value: '{{item.z}} {{item.a}}'}
      - name: lists
        template: show
        withItems:
        - [1, two]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - name: param
        template: show
        withParam: '["s", 2.0, {"b": 1, "a": "<"}]'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: computed
        template: show
        withParam: "{{=toJson(map(1..2, sprig.dict('n', string(#))))}}"
        arguments: {parameters: [{name: v, value: "{{=item.n + '!'}}"}]}
  - name: show
    inputs: {parameters: [{name: v, default: ''}, {name: w, default: ''}]}
    suspend: {duration: '0'}
