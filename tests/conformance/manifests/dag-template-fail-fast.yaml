# A template's `failFast` stops new tasks, where `dag.failFast` does not.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: dag-template-fail-fast-}
spec:
  entrypoint: main
  templates:
  - name: main
    failFast: true
    parallelism: 1
    dag:
      tasks:
      - {name: a, template: bad}
      - {name: b, template: ok}
      - {name: c, template: ok, depends: b}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: ok
    container: {image: busybox, command: [sh, -c, exit 0]}
