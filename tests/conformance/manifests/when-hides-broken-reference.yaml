# A false `when` is judged before the arguments are resolved.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: when-hides-broken-reference-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: skip
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: x}]}
      - name: reader
        template: show
        depends: skip
        when: '{{tasks.skip.status}} == Succeeded'
        arguments: {parameters: [{name: v, value: '{{tasks.skip.outputs.parameters.val}}'}]}
      - name: end
        template: show
        depends: reader
        arguments: {parameters: [{name: v, value: '{{tasks.reader.status}}'}]}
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
