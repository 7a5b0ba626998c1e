# `shutdown: Terminate` runs no exit handler either.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: shutdown-terminate-}
spec:
  entrypoint: main
  shutdown: Terminate
  onExit: ok
  templates:
  - name: main
    steps:
    - - {name: work, template: ok}
  - name: ok
    container: {image: busybox, command: [sh, -c, exit 0]}
