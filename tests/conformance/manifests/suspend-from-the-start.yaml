# `spec.suspend` holds a workflow until it is resumed.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: suspend-from-the-start-}
spec:
  entrypoint: main
  suspend: true
  templates:
  - name: main
    steps:
    - - {name: work, template: pass}
  - name: pass
    suspend: {duration: '0'}
