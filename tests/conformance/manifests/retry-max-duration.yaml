# `maxDuration` counts from the first attempt's start.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-max-duration-}
spec:
  entrypoint: main
  templates:
  - name: main
    retryStrategy: {limit: 5, retryPolicy: Always, backoff: {duration: '1', maxDuration: 2s}}
    steps:
    - - name: slow
        template: wait
        arguments: {parameters: [{name: v, value: '3'}]}
    - - {name: errs, template: broken}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: broken
    inputs:
      parameters:
      - {name: v, valueFrom: {configMapKeyRef: {name: absent, key: v}}}
    suspend: {duration: '0'}
