# A step that fails twice, backs off, and then succeeds. An exit handler reports either way.
#
#   tally run examples/retry.yaml                 succeeds at the third attempt
#   tally run examples/retry.yaml -p failures=9   gives up; then try `tally why @latest`
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: retry-
spec:
  entrypoint: main
  onExit: report
  arguments:
    parameters:
      - {name: failures, value: "2"}
  templates:
    - name: main
      dag:
        tasks:
          - {name: fetch, template: fetch}
          - {name: publish, template: publish, depends: fetch}

    - name: fetch
      retryStrategy:
        limit: 2
        backoff: {duration: 1s, factor: 2}
      script:
        image: busybox
        command: [sh]
        source: |
          if [ {{retries}} -lt {{workflow.parameters.failures}} ]; then
            echo "the mirror is not answering" >&2
            exit 7
          fi
          echo fetched

    - name: publish
      container:
        image: busybox
        command: [echo, published]

    - name: report
      container:
        image: busybox
        command: [echo, "{{workflow.name}} ended as {{workflow.status}}"]
