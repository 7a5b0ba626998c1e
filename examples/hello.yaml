# The smallest workflow: one container.
#
#   tally run examples/hello.yaml -p who=you
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: greet
  arguments:
    parameters:
      - {name: who, value: world}
  templates:
    - name: greet
      container:
        image: busybox
        command: [echo, "Hello, {{workflow.parameters.who}}!"]
