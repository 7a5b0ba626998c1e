# `timeout` and `pendingTimeout` count the time in which a pod waits for a node.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: timeout-while-pending-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - {name: whole, template: in-steps}
      - {name: pending, template: pending}
  - name: in-steps
    steps:
    - - {name: late, template: whole}
  - name: whole
    timeout: 3s
    nodeSelector: {no-such: node}
    container: {image: busybox, command: [sh, -c, exit 0]}
  - name: pending
    pendingTimeout: 3s
    nodeSelector: {no-such: node}
    container: {image: busybox, command: [sh, -c, exit 0]}
