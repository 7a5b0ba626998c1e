# What a step's failing exit hook does to its steps, and a task's to its DAG.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: exit-hook-fails-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: in-steps, template: in-steps}
      - {name: in-dag, template: in-dag}
  - name: in-steps
    steps:
    - - {name: a, template: pass, onExit: bad}
    - - {name: b, template: pass}
  - name: in-dag
    dag:
      tasks:
      - {name: a, template: pass, onExit: bad}
      - {name: b, template: pass, depends: a}
  - name: pass
    suspend: {duration: '0'}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
