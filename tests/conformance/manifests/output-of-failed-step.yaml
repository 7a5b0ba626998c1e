# What a step wrote before it failed can be read by the next.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-of-failed-step-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: try, template: try, continueOn: {failed: true}}
    - - name: read
        template: show
        arguments:
          parameters:
          - {name: val, value: '{{steps.try.outputs.parameters.val}}'}
          - {name: result, value: '{{steps.try.outputs.result}}'}
          - {name: how, value: '{{steps.try.status}} {{steps.try.exitCode}}'}
  - name: try
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    container: {image: busybox, command: [sh, -c, echo half > /tmp/out; echo said; exit 7]}
  - name: show
    inputs:
      parameters:
      - {name: val, default: ''}
      - {name: result, default: ''}
      - {name: how, default: ''}
    suspend: {duration: '0'}
