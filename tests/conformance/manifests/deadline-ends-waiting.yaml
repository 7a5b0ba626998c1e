# The workflow's deadline ends a pod that waits for a node and a step that waits for a person.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: deadline-ends-waiting-}
spec:
  entrypoint: main
  activeDeadlineSeconds: 4
  onExit: finally
  templates:
  - name: main
    steps:
    - - {name: stuck, template: stuck}
      - {name: ask, template: ask}
    - - {name: never, template: pass}
  - name: ask
    suspend: {}
  - name: finally
    steps:
    - - name: report
        template: show
        arguments: {parameters: [{name: v, value: '{{workflow.status}}'}]}
  - name: stuck
    nodeSelector: {no-such: node}
    container: {image: busybox, command: [sh, -c, exit 0]}
  - name: pass
    suspend: {duration: '0'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
