# The variables of the workflow. Times are checked by their shape.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: variables-global-
  labels: {team: blue}
  annotations: {note: two words}
spec:
  entrypoint: main
  serviceAccountName: default
  templates:
  - name: main
    steps:
    - - name: all
        template: show
        arguments:
          parameters:
          - name: names
            value: '{{workflow.name}} {{workflow.namespace}} {{workflow.uid}} {{workflow.serviceAccountName}} {{workflow.mainEntrypoint}}'
          - {name: label, value: '{{workflow.labels.team}}'}
          - {name: annotation, value: '{{workflow.annotations.note}}'}
          - name: json
            value: "{{=jsonpath(workflow.labels.json, '$.team') + fromJSON(workflow.annotations.json).note}}"
          - name: times
            value: '{{=map([workflow.creationTimestamp.RFC3339, workflow.creationTimestamp.s, workflow.creationTimestamp.Y, workflow.creationTimestamp.m], len(#))}}'
          - {name: decimals, value: "{{=len(split(workflow.duration, '.')[1])}}"}
  - name: show
    inputs:
      parameters:
      - {name: names, default: ''}
      - {name: label, default: ''}
      - {name: annotation, default: ''}
      - {name: json, default: ''}
      - {name: times, default: ''}
      - {name: decimals, default: ''}
    suspend: {duration: '0'}
