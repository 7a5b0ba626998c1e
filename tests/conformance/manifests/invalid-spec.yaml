# A step calls a template that is not there.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: invalid-spec-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: work, template: absent}
