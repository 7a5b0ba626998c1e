# A template that always calls itself is stopped at a depth of 100.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: recursion-too-deep-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: r, template: main}
