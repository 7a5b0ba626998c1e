# A step's stdout is kept for its exit hook, and a retried step's hook runs once.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-hook-reads-result-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: say
        template: flaky
        hooks:
          exit:
            template: show
            arguments: {parameters: [{name: v, value: '{{steps.say.outputs.result}} {{steps.say.exitCode}}'}]}
    - - name: after
        template: wait
        arguments: {parameters: [{name: v, value: '1'}]}
  - name: flaky
    retryStrategy: {limit: 1}
    container: {image: busybox, command: [sh, -c, 'echo try {{retries}}; [ {{retries}} = 1 ]']}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
