# A DAG's phase comes from its leaves, so a failure with a handler ends Succeeded.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: depends-handled-failure-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: fails, template: bad}
      - name: handler
        template: show
        depends: fails.Failed || fails.Errored
        arguments: {parameters: [{name: v, value: '{{tasks.fails.status}} {{tasks.fails.exitCode}}'}]}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
