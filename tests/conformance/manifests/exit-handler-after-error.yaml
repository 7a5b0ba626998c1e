# A root that cannot start, and what its exit handler then sees.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-handler-after-error-}
spec:
  entrypoint: main
  onExit: finally
  templates:
  - name: main
    inputs:
      parameters:
      - {name: v, valueFrom: {configMapKeyRef: {name: absent, key: v}}}
    suspend: {duration: '0'}
  - name: finally
    steps:
    - - name: report
        template: show
        arguments: {parameters: [{name: v, value: '{{workflow.status}}'}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
