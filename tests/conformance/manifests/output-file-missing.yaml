# A step that exits 0 without writing its output, and has no default for it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-file-missing-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: forget, template: forget}
    - - {name: never, template: pass}
  - name: forget
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    container: {image: busybox, command: [sh, -c, exit 0]}
  - name: pass
    suspend: {duration: '0'}
