# `shutdown: Stop` starts no step, and still runs the exit handler.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: shutdown-stop-}
spec:
  entrypoint: main
  shutdown: Stop
  onExit: ok
  templates:
  - name: main
    steps:
    - - {name: work, template: ok}
  - name: ok
    container: {image: busybox, command: [sh, -c, exit 0]}
