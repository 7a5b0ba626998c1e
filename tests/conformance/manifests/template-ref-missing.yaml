# A reference to a WorkflowTemplate that does not exist.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: template-ref-missing-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: work, templateRef: {name: conformance-absent, template: main}}
