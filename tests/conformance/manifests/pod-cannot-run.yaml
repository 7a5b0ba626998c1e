# An init container that fails, a command that does not exist, and a pod that the API server refuses.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: pod-cannot-run-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - {name: init-fails, template: init-fails}
      - {name: no-command, template: no-command}
      - {name: refused, template: refused}
  - name: init-fails
    initContainers:
    - {name: prepare, image: busybox, command: [sh, -c, exit 5]}
    container: {image: busybox, command: [sh, -c, exit 0]}
  - name: no-command
    container: {image: busybox, command: [no-such-command]}
  - name: refused
    metadata: {labels: {bad: not a label!}}
    container: {image: busybox, command: [sh, -c, exit 0]}
