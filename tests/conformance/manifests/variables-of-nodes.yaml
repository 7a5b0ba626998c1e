# What a step or task knows of itself and of those before it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: variables-of-nodes-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: first, template: own}
    - - name: after
        template: show
        arguments:
          parameters:
          - name: v
            value: "{{steps.first.id}} {{steps.first.status}} {{steps.first.exitCode}} {{steps.first.outputs.parameters.val}} {{=steps.first.hostNodeName != ''}}"
      - {name: graph, template: graph}
  - name: own
    inputs: {parameters: [{name: v, default: '{{pod.name}}'}]}
    container:
      image: busybox
      command:
      - sh
      - -c
      - echo {{pod.name}} {{node.name}} {{steps.name}} {{inputs.parameters.v}} > /tmp/out
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
  - name: graph
    dag:
      tasks:
      - {name: a, template: named}
      - {name: b, template: pass, depends: a}
      - name: c
        template: show
        depends: b
        arguments:
          parameters:
          - {name: v, value: '{{tasks.a.id}} {{tasks.a.status}} {{tasks.b.status}}'}
          - {name: w, value: '{{=len(tasks.a.startedAt) + len(tasks.a.finishedAt)}}'}
  - name: named
    inputs: {parameters: [{name: me, value: '{{node.name}} {{tasks.name}}'}]}
    suspend: {duration: '0'}
  - name: show
    inputs: {parameters: [{name: v, default: ''}, {name: w, default: ''}]}
    suspend: {duration: '0'}
  - name: pass
    suspend: {duration: '0'}
