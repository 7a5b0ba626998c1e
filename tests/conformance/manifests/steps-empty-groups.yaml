# A group with no step, and one whose only step is skipped.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: steps-empty-groups-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - []
    - - {name: skip, template: pass, when: 'false'}
    - []
    - - {name: last, template: pass}
  - name: pass
    suspend: {duration: '0'}
