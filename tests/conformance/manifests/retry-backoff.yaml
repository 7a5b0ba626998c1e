# `cap` bounds a delay, and a delay that would pass `maxDuration` ends the attempts.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-backoff-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: limit, value: 3}]}
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - {name: capped, template: capped}
      - {name: bounded, template: bounded}
  - name: capped
    retryStrategy:
      limit: '{{workflow.parameters.limit}}'
      backoff: {duration: '1', factor: 1000, cap: 2s}
    container: {image: busybox, command: [sh, -c, '[ {{retries}} = 2 ]']}
  - name: bounded
    retryStrategy: {limit: 3, backoff: {duration: 10m, maxDuration: 5m}}
    container: {image: busybox, command: [sh, -c, exit 1]}
