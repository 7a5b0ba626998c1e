# A release that waits for a person, built from a WorkflowTemplate in the same file.
#
#   tally submit examples/approval.yaml
#   tally why @latest
#   tally resume @latest approve -p verdict=ship
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: release
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: test
            template: say
            withItems: [unit, integration]
            arguments:
              parameters:
                - {name: text, value: "the {{item}} tests pass"}
        - - name: approve
            template: approve
        - - name: ship
            template: say
            when: "{{steps.approve.outputs.parameters.verdict}} == ship"
            arguments:
              parameters:
                - {name: text, value: shipped}

    - name: approve
      suspend: {}
      outputs:
        parameters:
          - name: verdict
            valueFrom: {supplied: {}, default: hold}

    - name: say
      inputs:
        parameters:
          - name: text
      container:
        image: busybox
        command: [echo, "{{inputs.parameters.text}}"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: release-
spec:
  workflowTemplateRef: {name: release}
