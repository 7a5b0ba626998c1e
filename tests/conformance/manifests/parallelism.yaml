# Limits on the whole workflow and on one template hold work back, and lose none.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: parallelism-}
spec:
  entrypoint: main
  parallelism: 1
  templates:
  - name: main
    steps:
    - - name: pods
        template: code
        withItems: [0, 0]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - {name: inner, template: inner}
  - name: inner
    parallelism: 1
    dag:
      tasks:
      - {name: fan, template: two, withSequence: {count: 3}}
  - name: two
    steps:
    - - {name: a, template: pass}
    - - {name: b, template: pass}
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
  - name: pass
    suspend: {duration: '0'}
