# Items with quotes, dots, escapes and other spellings of numbers.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-awkward-items-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: text
        template: show
        withItems: [a.b, '"q"', back\slash, é <&>, "two\nlines"]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: numbers
        template: show
        withParam: '[1.0, 1e3, 12345678901234567890, -0.5, null]'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: keys
        template: show
        withParam: '[{"k": "a\"b", "a.b": 1.50}, {"k": 1.50}, {"k": true}]'
        arguments: {parameters: [{name: v, value: '{{item.k}}'}, {name: w, value: '{{item}}'}]}
      - name: nothing
        template: show
        withParam: 'null'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
  - name: show
    inputs: {parameters: [{name: v, default: ''}, {name: w, default: ''}]}
    suspend: {duration: '0'}
