# `podGC` and `ttlStrategy` change no result.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: pod-clean-up-}
spec:
  entrypoint: main
  podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
  ttlStrategy: {secondsAfterCompletion: 20}
  templates:
  - name: main
    steps:
    - - name: make
        template: emit
        arguments: {parameters: [{name: v, value: kept}]}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.make.outputs.parameters.val}}'}]}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
