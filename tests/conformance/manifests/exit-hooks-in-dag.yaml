# A task's exit hook holds up its dependants, for a plain task, a retried one and a loop.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-hooks-in-dag-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: pass
        hooks: {exit: {template: wait, arguments: {parameters: [{name: v, value: '2'}]}}}
      - {name: b, template: retried, depends: a, onExit: pass}
      - name: c
        template: show
        depends: b
        withItems: [1, 2]
        onExit: pass
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: d
        template: wait
        depends: c
        hooks:
          exit:
            template: show
            arguments: {parameters: [{name: v, value: '{{tasks.d.status}}'}]}
        arguments: {parameters: [{name: v, value: '2'}]}
  - name: retried
    retryStrategy: {limit: 1}
    container: {image: busybox, command: [sh, -c, exit 0]}
  - name: pass
    suspend: {duration: '0'}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
