# An inline template has no name, so its pod's name has none either.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: inline-templates-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: pod
        inline:
          inputs: {parameters: [{name: v}]}
          container: {image: busybox, command: [sh, -c, 'exit {{inputs.parameters.v}}']}
        arguments: {parameters: [{name: v, value: '0'}]}
    - - name: graph
        inline:
          dag:
            tasks:
            - name: a
              inline:
                inputs: {parameters: [{name: v}]}
                suspend: {duration: '0'}
              arguments: {parameters: [{name: v, value: x}]}
            - {name: b, template: pass, depends: a}
  - name: pass
    suspend: {duration: '0'}
