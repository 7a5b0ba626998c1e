# The results of a task's loop are plain words.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-result-not-json-in-dag-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: fan
        template: say
        withItems: [one]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: read
        template: show
        depends: fan
        arguments: {parameters: [{name: v, value: '{{tasks.fan.outputs.result}}'}]}
  - name: say
    inputs: {parameters: [{name: v}]}
    script:
      image: busybox
      command: [sh]
      source: |
        echo '{{inputs.parameters.v}}'
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
