# A step that cannot start, with no `continueOn`.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: steps-error-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: first, template: pass}
    - - {name: errs, template: broken}
    - - {name: never, template: pass}
  - name: pass
    suspend: {duration: '0'}
  - name: broken
    inputs:
      parameters:
      - {name: v, valueFrom: {configMapKeyRef: {name: absent, key: v}}}
    suspend: {duration: '0'}
