# The default policy does not cover an Error. `Always` and `OnError` do.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-errors-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: default, template: default}
      - {name: always, template: always}
      - {name: on-error, template: on-error}
  - name: default
    retryStrategy: {limit: 1}
    dag:
      tasks:
      - {name: errs, template: broken}
  - name: always
    retryStrategy: {limit: 1, retryPolicy: Always}
    dag:
      tasks:
      - {name: errs, template: broken}
  - name: on-error
    retryStrategy: {limit: 1, retryPolicy: OnError}
    dag:
      tasks:
      - {name: errs, template: broken}
  - name: broken
    inputs:
      parameters:
      - {name: v, valueFrom: {configMapKeyRef: {name: absent, key: v}}}
    suspend: {duration: '0'}
