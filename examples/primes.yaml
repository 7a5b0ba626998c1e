# Fan out and fan in: count the primes up to a limit, a slice in each pod, and add up the counts.
#
#   tally run examples/primes.yaml -p limit=100000
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: primes-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: limit, value: "40000"}
  templates:
    - name: main
      dag:
        tasks:
          - name: split
            template: split
          - name: count
            template: count
            depends: split
            withParam: "{{tasks.split.outputs.result}}"
            arguments:
              parameters:
                - {name: range, value: "{{item}}"}
          - name: total
            template: total
            depends: count
            arguments:
              parameters:
                - {name: counts, value: "{{tasks.count.outputs.result}}"}

    - name: split
      script:
        image: busybox
        command: [sh]
        source: |
          n={{workflow.parameters.limit}}
          for i in 0 1 2 3; do echo "\"$((i * n / 4 + 1))-$(((i + 1) * n / 4))\""; done | paste -sd, | sed 's/.*/[&]/'

    - name: count
      inputs:
        parameters:
          - name: range
      script:
        image: busybox
        command: [sh]
        source: |
          seq $(echo {{inputs.parameters.range}} | tr - ' ') | factor | awk 'NF == 2' | wc -l

    - name: total
      inputs:
        parameters:
          - name: counts
      script:
        image: busybox
        command: [sh]
        source: |
          echo '{{inputs.parameters.counts}}' | grep -o '[0-9]\+' | awk '{ sum += $1 } END { print sum }' | tee /tmp/primes
      outputs:
        parameters:
          - name: primes
            globalName: primes
            valueFrom: {path: /tmp/primes}
