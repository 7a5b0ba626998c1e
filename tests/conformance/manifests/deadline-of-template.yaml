# A template's `activeDeadlineSeconds` goes to its pod.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: deadline-of-template-}
spec:
  entrypoint: main
  templates:
  - name: main
    activeDeadlineSeconds: 15
    container: {image: busybox, command: [sh, -c, trap "exit 143" TERM; sleep 120 & wait]}
