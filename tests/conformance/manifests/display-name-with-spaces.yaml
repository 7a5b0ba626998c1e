# A display name that is not shaped like a host name.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: display-name-with-spaces-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: work, template: shown}
  - name: shown
    annotations: {workflows.argoproj.io/display-name: Hard at work}
    suspend: {duration: '2'}
