# A failing handler fails a workflow that had succeeded. With no failure, `workflow.failures` is a quoted
# null.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-handler-fails-}
spec:
  entrypoint: main
  onExit: finally
  templates:
  - name: main
    steps:
    - - {name: work, template: pass}
  - name: finally
    steps:
    - - name: report
        template: show
        arguments: {parameters: [{name: v, value: '{{workflow.status}} {{workflow.failures}}'}]}
    - - {name: fails, template: bad}
  - name: pass
    suspend: {duration: '0'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
