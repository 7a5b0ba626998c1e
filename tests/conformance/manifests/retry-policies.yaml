# Policy and expression must both agree to another attempt.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-policies-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - {name: on-error, template: on-error}
      - {name: on-transient, template: on-transient}
      - {name: by-expression, template: by-expression}
      - {name: no-retries, template: no-retries}
  - name: on-error
    retryStrategy: {limit: 2, retryPolicy: OnError}
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: on-transient
    retryStrategy: {limit: 2, retryPolicy: OnTransientError}
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: by-expression
    retryStrategy: {limit: 5, expression: "lastRetry.exitCode == '1' && lastRetry.status == 'Failed'"}
    container: {image: busybox, command: [sh, -c, 'exit $((1 + {{retries}}))']}
  - name: no-retries
    retryStrategy: {limit: 0, retryPolicy: Always}
    container: {image: busybox, command: [sh, -c, exit 1]}
