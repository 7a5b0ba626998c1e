# A looped step's id and status are its group's. A retried step's are its last attempt's.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: variables-of-loops-and-retries-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: fan
        template: show
        withItems: [a, b]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - {name: again, template: flaky}
    - - name: read
        template: show
        arguments:
          parameters:
          - {name: loop, value: '{{steps.fan.id}} {{steps.fan.status}}'}
          - name: retried
            value: '{{steps.again.id}} {{steps.again.status}} {{steps.again.exitCode}}'
  - name: flaky
    retryStrategy: {limit: 1}
    container: {image: busybox, command: [sh, -c, '[ {{retries}} = 1 ]']}
  - name: show
    inputs:
      parameters:
      - {name: v, default: ''}
      - {name: loop, default: ''}
      - {name: retried, default: ''}
    suspend: {duration: '0'}
