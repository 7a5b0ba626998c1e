# The handler gets the workflow's arguments, status and failures, and cannot rescue it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-handler-sees-failures-}
spec:
  entrypoint: main
  onExit: finally
  arguments: {parameters: [{name: who, value: me}]}
  templates:
  - name: main
    container: {image: busybox, command: [sh, -c, exit 2]}
  - name: finally
    inputs: {parameters: [{name: who}]}
    steps:
    - - name: report
        template: show
        arguments:
          parameters:
          - {name: v, value: '{{inputs.parameters.who}} {{workflow.status}}'}
          - name: w
            value: '{{=map(fromJSON(fromJSON(workflow.failures)), [.displayName, .message, .templateName, .phase, .podName])}}'
  - name: show
    inputs: {parameters: [{name: v, default: ''}, {name: w, default: ''}]}
    suspend: {duration: '0'}
