# A step's exit hook takes arguments, runs for each item, and not for a skipped step. `onExit` wins over
# `hooks.exit`.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-hooks-in-steps-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: make
        template: emit
        hooks:
          exit:
            template: show
            arguments:
              parameters: [{name: v, value: '{{steps.make.outputs.parameters.val}} {{steps.make.status}}'}]
        arguments: {parameters: [{name: v, value: made}]}
    - - {name: skip, template: pass, when: 'false', onExit: pass}
      - name: both
        template: pass
        onExit: pass
        hooks: {exit: {template: show, arguments: {parameters: [{name: v, value: lost}]}}}
      - name: fan
        template: show
        withItems: [a, b]
        onExit: pass
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - {name: fails, template: bad, onExit: pass}
    - - {name: never, template: pass}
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
  - name: pass
    suspend: {duration: '0'}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
