# A skipped step's output is absent, not empty: an input's default or ?? covers for it, and else its reader is
# an Error.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-of-skipped-step-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: skip
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: x}]}
    - - name: defaulted
        template: lenient
        arguments: {parameters: [{name: v, value: '{{steps.skip.outputs.parameters.val}}'}]}
      - name: coalesced
        template: show
        arguments: {parameters: [{name: v, value: "{{=steps.skip.outputs.parameters.val ?? 'instead'}}"}]}
    - - name: strict
        template: show
        arguments: {parameters: [{name: v, value: 'got {{steps.skip.outputs.parameters.val}}'}]}
  - name: lenient
    inputs: {parameters: [{name: v, default: own default}]}
    suspend: {duration: '0'}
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
