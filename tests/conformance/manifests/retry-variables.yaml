# `limit: 2` allows three attempts, and each sees how the last one ended.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: retry-variables-}
spec:
  entrypoint: main
  templates:
  - name: main
    retryStrategy: {limit: 2}
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
    container:
      image: busybox
      command:
      - sh
      - -c
      - "echo '{{retries}}|{{lastRetry.exitCode}}|{{lastRetry.status}}|{{lastRetry.message}}' > /tmp/out; exit $((3 + {{retries}}))"
