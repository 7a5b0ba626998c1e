# A template passes up the output of a step or task that was skipped, and has no default for it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-of-template-absent-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - {name: a, template: in-steps}
      - {name: b, template: in-dag}
  - name: in-steps
    outputs:
      parameters:
      - {name: val, valueFrom: {parameter: '{{steps.skip.outputs.parameters.val}}'}}
    steps:
    - - name: skip
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: x}]}
  - name: in-dag
    outputs:
      parameters:
      - {name: val, valueFrom: {parameter: '{{tasks.skip.outputs.parameters.val}}'}}
    dag:
      tasks:
      - name: skip
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: x}]}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
