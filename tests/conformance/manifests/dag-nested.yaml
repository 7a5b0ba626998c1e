# Children run from the leaves of a nested template to whatever follows it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: dag-nested-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: two-steps}
      - {name: b, template: fork, depends: a}
      - {name: c, template: pass, depends: a && b}
  - name: two-steps
    steps:
    - - {name: one, template: pass}
    - - {name: two, template: pass}
      - {name: three, template: pass}
  - name: fork
    dag:
      tasks:
      - {name: top, template: pass}
      - {name: left, template: pass, depends: top}
      - {name: right, template: pass, depends: top}
  - name: pass
    suspend: {duration: '0'}
