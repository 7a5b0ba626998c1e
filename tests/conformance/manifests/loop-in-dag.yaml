# A task's loop has a TaskGroup, which `AnySucceeded` and `AllFailed` look into.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-in-dag-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - name: mixed
        template: code
        withItems: [0, 1]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - {name: any, template: pass, depends: mixed.AnySucceeded}
      - {name: all, template: pass, depends: mixed.AllFailed}
      - name: empty
        template: show
        withParam: '[]'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: some
        template: show
        withItems: [go, stop]
        when: '{{item}} == go'
        depends: empty
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: end
        template: show
        depends: some
        arguments:
          parameters: [{name: v, value: '{{tasks.empty.status}} {{tasks.some.status}} {{tasks.some.id}}'}]
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
  - name: pass
    suspend: {duration: '0'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
