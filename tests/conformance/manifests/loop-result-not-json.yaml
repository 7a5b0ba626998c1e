# The results of a loop are gathered, and they are plain words.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-result-not-json-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: fan
        template: say
        withItems: [one, two]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{steps.fan.outputs.result}}'}]}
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
