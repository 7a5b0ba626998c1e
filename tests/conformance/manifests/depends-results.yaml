# Omitted spreads and Skipped does not. `||` waits for both sides.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: depends-results-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: fails, template: bad}
      - {name: skips, template: pass, when: 'false'}
      - name: slow
        template: wait
        arguments: {parameters: [{name: v, value: '2'}]}
      - {name: on-failure, template: pass, depends: fails.Failed}
      - {name: omitted, template: pass, depends: fails}
      - {name: spread, template: pass, depends: omitted}
      - {name: on-omitted, template: pass, depends: omitted.Omitted}
      - {name: on-skip, template: pass, depends: skips && !skips.Succeeded}
      - name: either
        template: show
        depends: skips || slow
        arguments: {parameters: [{name: v, value: '{{tasks.slow.status}}'}]}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: pass
    suspend: {duration: '0'}
  - name: wait
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '{{inputs.parameters.v}}'}
  - name: show
    inputs: {parameters: [{name: v}]}
    suspend: {duration: '0'}
