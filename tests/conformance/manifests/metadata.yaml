# Labels that the spec puts on the workflow, and a display name that a template chooses.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: metadata-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: team, value: blue}]}
  workflowMetadata:
    labels: {fixed: one}
    annotations: {note: two}
    labelsFrom: {team: {expression: upper(workflow.parameters.team)}}
  templates:
  - name: main
    steps:
    - - name: work
        template: shown
        arguments: {parameters: [{name: v, value: x}]}
    - - name: read
        template: show
        arguments: {parameters: [{name: v, value: '{{workflow.labels.fixed}}'}]}
  - name: shown
    annotations: {workflows.argoproj.io/display-name: 'working-on-{{inputs.parameters.v}}'}
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '2'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
