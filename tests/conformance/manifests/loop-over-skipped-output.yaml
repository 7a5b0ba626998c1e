# A loop whose list would have come from a step that was skipped, and which is skipped too.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-over-skipped-output-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: plan
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: '[1]'}]}
    - - name: fan
        template: show
        withParam: '{{steps.plan.outputs.parameters.val}}'
        when: '{{steps.plan.status}} == Succeeded'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - name: fixed
        template: show
        withItems: [1, 2]
        when: 'false'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - name: end
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.fan.status}}'}]}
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
