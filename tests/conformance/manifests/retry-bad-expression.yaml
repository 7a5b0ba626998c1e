# A retry expression that gives no boolean.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-bad-expression-}
spec:
  entrypoint: main
  templates:
  - name: main
    retryStrategy: {limit: 2, expression: lastRetry.exitCode}
    container: {image: busybox, command: [sh, -c, exit 1]}
