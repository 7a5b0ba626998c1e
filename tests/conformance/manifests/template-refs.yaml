# A referenced template calls its own neighbours, and a reference may be built from a parameter.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: template-refs-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: pick, value: outer}]}
  templates:
  - name: main
    steps:
    - - name: namespaced
        templateRef: {name: conformance-library, template: outer}
        arguments: {parameters: [{name: v, value: a}]}
      - name: cluster
        templateRef: {name: conformance-shared, template: code, clusterScope: true}
        arguments: {parameters: [{name: v, value: '0'}]}
      - name: chosen
        templateRef: {name: conformance-library, template: '{{workflow.parameters.pick}}'}
        arguments: {parameters: [{name: v, value: c}]}
    - - name: skipped
        when: 'false'
        templateRef: {name: conformance-library, template: outer}
        arguments: {parameters: [{name: v, value: d}]}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: conformance-library}
spec:
  templates:
  - name: outer
    inputs: {parameters: [{name: v}]}
    dag:
      tasks:
      - name: inner
        template: show
        arguments:
          parameters: [{name: v, value: '{{inputs.parameters.v}} {{workflow.parameters.pick}}'}]
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata: {name: conformance-shared}
spec:
  templates:
  - name: code
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
