# A loop whose items all fail, one that is omitted, and one with an item whose `when` is unreadable.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-in-dag-fails-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - name: fails
        template: code
        withItems: [1, 2]
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: all
        template: show
        depends: fails.AllFailed
        arguments: {parameters: [{name: v, value: '{{tasks.fails.status}}'}]}
      - name: omitted
        template: show
        withItems: [1]
        depends: fails
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
      - name: unreadable
        template: show
        withItems: [a b, a]
        when: '{{item}} == a'
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
