# Four tasks in a diamond. None reads another's output, so it also runs on a simulated node, without root.
#
#   tally run --node simulated examples/diamond.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: diamond-
spec:
  entrypoint: main
  templates:
    - name: main
      dag:
        tasks:
          - {name: checkout, template: work}
          - {name: build, template: work, depends: checkout}
          - {name: test, template: work, depends: checkout}
          - {name: release, template: work, depends: build && test}

    - name: work
      container:
        image: busybox
        command: [sh, -c, "echo working in $(hostname); sleep 1"]
