# `templateDefaults` fills in what a template leaves out, and a template may be named by a parameter.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: template-defaults-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: pick, value: reader}]}
  templateDefaults:
    retryStrategy: {limit: 1}
    container: {env: [{name: FROM, value: defaults}, {name: BOTH, value: defaults}]}
  templates:
  - name: main
    steps:
    - - {name: work, template: '{{workflow.parameters.pick}}'}
  - name: reader
    container:
      command: [sh, -c, echo $FROM $BOTH > /tmp/out]
      image: busybox
      env: [{name: BOTH, value: template}]
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
