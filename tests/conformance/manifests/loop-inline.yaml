# A loop over an inline template.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: loop-inline-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: fan
        withItems: [a]
        inline:
          inputs: {parameters: [{name: v}]}
          suspend: {duration: '0'}
        arguments: {parameters: [{name: v, value: '{{item}}'}]}
