# A value that its enum does not list makes the spec invalid.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: parameter-outside-enum-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: size, value: xl, enum: [s, m]}]}
  templates:
  - name: main
    steps:
    - - {name: never, template: pass}
  - name: pass
    suspend: {duration: '0'}
