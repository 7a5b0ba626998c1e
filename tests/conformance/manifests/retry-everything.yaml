# `spec.retryStrategy` applies to steps as well as to pods, so attempts multiply.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-everything-}
spec:
  entrypoint: main
  retryStrategy: {limit: 1}
  templates:
  - name: main
    steps:
    - - {name: fails, template: bad}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
