# One trailing newline is dropped from a file and from stdout. A default covers a missing file. Stdout is kept
# only if something reads it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: output-files-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: write, template: write}
      - name: unread
        template: say
        arguments: {parameters: [{name: v, value: nobody reads this}]}
    - - name: read
        template: show
        arguments:
          parameters:
          - {name: lines, value: '{{steps.write.outputs.parameters.lines}}'}
          - {name: missing, value: '{{steps.write.outputs.parameters.missing}}'}
          - {name: empty, value: '{{steps.write.outputs.parameters.empty}}'}
          - {name: result, value: '{{steps.write.outputs.result}}'}
          - {name: code, value: '{{steps.write.exitCode}}'}
  - name: write
    outputs:
      parameters:
      - {name: lines, valueFrom: {path: /tmp/lines}}
      - {name: missing, valueFrom: {path: /tmp/missing, default: fallback}}
      - {name: empty, valueFrom: {path: /tmp/empty, default: unused}}
      - {name: fixed, value: constant}
    container:
      image: busybox
      command:
      - sh
      - -c
      - "printf 'a\\n é\\n\\n' > {{outputs.parameters.lines.path}}; : > /tmp/empty; printf ' out\\n\\n'; echo err >&2"
  - name: say
    inputs: {parameters: [{name: v}]}
    script:
      image: busybox
      command: [sh]
      source: |
        echo '{{inputs.parameters.v}}'
  - name: show
    inputs:
      parameters:
      - {name: lines, default: ''}
      - {name: missing, default: ''}
      - {name: empty, default: ''}
      - {name: result, default: ''}
      - {name: code, default: ''}
    suspend: {duration: '0'}
