# Only items that succeeded are gathered. A parameter is gathered as JSON only if every value is an object or
# a list.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-aggregation-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: fan
        template: both
        withItems: [1, 0, 2]
        continueOn: {failed: true}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
    - - name: read
        template: show
        arguments:
          parameters:
          - {name: results, value: '{{steps.fan.outputs.result}}'}
          - {name: all, value: '{{steps.fan.outputs.parameters}}'}
          - {name: objects, value: '{{steps.fan.outputs.parameters.object}}'}
          - {name: numbers, value: '{{steps.fan.outputs.parameters.number}}'}
  - name: both
    inputs: {parameters: [{name: v}]}
    script:
      image: busybox
      command: [sh]
      source: |
        n={{inputs.parameters.v}}
        echo "{\"n\": $n}" | tee /tmp/object
        echo $n > /tmp/number
        [ $n != 0 ]
    outputs:
      parameters:
      - {name: object, valueFrom: {path: /tmp/object}}
      - {name: number, valueFrom: {path: /tmp/number}}
  - name: show
    inputs:
      parameters:
      - {name: results, default: ''}
      - {name: all, default: ''}
      - {name: objects, default: ''}
      - {name: numbers, default: ''}
    suspend: {duration: '0'}
