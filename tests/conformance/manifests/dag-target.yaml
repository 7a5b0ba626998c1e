# Only the targets and their ancestors run.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: dag-target-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: target, value: b e}]}
  templates:
  - name: main
    dag:
      target: '{{workflow.parameters.target}}'
      tasks:
      - {name: a, template: pass}
      - {name: b, template: pass, dependencies: [a]}
      - {name: c, template: pass, dependencies: [a]}
      - {name: d, template: pass, dependencies: [b, c]}
      - {name: e, template: pass}
      - {name: f, template: pass}
  - name: pass
    suspend: {duration: '0'}
