# A bare value with a space in it cannot be parsed.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: when-unreadable-in-steps-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: make
        template: emit
        arguments: {parameters: [{name: v, value: two words}]}
    - - {name: test, template: pass, when: '{{steps.make.outputs.parameters.val}} == x'}
      - {name: beside, template: pass}
    - - {name: never, template: pass}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
  - name: pass
    suspend: {duration: '0'}
