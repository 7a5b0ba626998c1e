# The workflow's arguments are merged over those of its template, which also brings labels and an exit
# handler.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: workflow-template-ref-}
spec:
  workflowTemplateRef: {name: conformance-whole}
  arguments: {parameters: [{name: b, value: workflow}, {name: c, value: workflow}]}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: conformance-whole}
spec:
  entrypoint: main
  onExit: pass
  arguments: {parameters: [{name: a, value: template}, {name: b, value: template}]}
  workflowMetadata: {labels: {from: template}}
  templates:
  - name: main
    steps:
    - - name: read
        template: show
        arguments:
          parameters:
          - name: v
            value: '{{workflow.parameters.a}} {{workflow.parameters.b}} {{workflow.parameters.c}}'
  - name: pass
    suspend: {duration: '0'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
