# A duration that is none, known only at run time.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: suspend-bad-duration-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - name: a
        template: wait
        arguments: {parameters: [{name: v, value: soon}]}
      - {name: b, template: in-steps}
  - name: in-steps
    steps:
    - - name: a
        template: wait
        arguments: {parameters: [{name: v, value: later}]}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
