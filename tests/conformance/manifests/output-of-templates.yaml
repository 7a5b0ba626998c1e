# Steps and DAG templates pass outputs up by parameter, expression and default, and export them as globals.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-of-templates-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: a, template: inner-steps}
      - {name: b, template: inner-dag}
    - - name: read
        template: show
        arguments:
          parameters:
          - name: a
            value: '{{steps.a.outputs.parameters.plain}} {{steps.a.outputs.parameters.computed}} {{steps.a.outputs.parameters.fallback}}'
          - {name: b, value: '{{steps.b.outputs.parameters.chosen}}'}
          - name: exported
            value: '{{workflow.outputs.parameters.first}} {{workflow.outputs.parameters.second}}'
  - name: inner-steps
    outputs:
      parameters:
      - name: plain
        valueFrom: {parameter: '{{steps.make.outputs.parameters.val}}'}
        globalName: first
      - name: computed
        valueFrom: {expression: asInt(steps.make.outputs.parameters.val) * 2}
      - name: fallback
        valueFrom: {parameter: '{{steps.skip.outputs.parameters.val}}', default: skipped}
    steps:
    - - name: make
        template: emit
        arguments: {parameters: [{name: v, value: '4'}]}
      - name: skip
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: '5'}]}
  - name: inner-dag
    outputs:
      parameters:
      - name: chosen
        valueFrom:
          expression: "tasks.left.status == 'Succeeded' ? tasks.left.outputs.parameters.val : tasks.right.outputs.parameters.val"
        globalName: second
    dag:
      tasks:
      - name: left
        template: emit
        arguments: {parameters: [{name: v, value: l}]}
      - name: right
        template: emit
        when: 'false'
        arguments: {parameters: [{name: v, value: r}]}
  - name: show
    inputs:
      parameters:
      - {name: a, default: ''}
      - {name: b, default: ''}
      - {name: exported, default: ''}
    suspend: {duration: '0'}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container:
      image: busybox
      command: [sh, -c, printf %s "$V" > /tmp/out]
      env: [{name: V, value: '{{inputs.parameters.v}}'}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
