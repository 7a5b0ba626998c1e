# A condition that gives no boolean is an Error of its task, which `depends` can see.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: when-unreadable-in-dag-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: make
        template: emit
        arguments: {parameters: [{name: v, value: '5'}]}
      - name: test
        template: pass
        depends: make
        when: '{{tasks.make.outputs.parameters.val}} + 1'
      - {name: handler, template: pass, depends: test.Errored}
      - {name: never, template: pass, depends: test}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
  - name: pass
    suspend: {duration: '0'}
