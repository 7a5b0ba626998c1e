# Expressions in a pod's fields see its inputs, its name and its attempt.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: expression-in-pod-}
spec:
  entrypoint: main
  templates:
  - name: main
    inputs: {parameters: [{name: v, value: '5'}]}
    retryStrategy: {limit: '{{=asInt(inputs.parameters.v) - 4}}'}
    container:
      image: busybox
      command: [sh, -c, echo "$SEEN" > /tmp/out]
      env:
      - name: SEEN
        value: "{{=join([pod.name, retries, string(asInt(inputs.parameters.v) * 2)], ' ')}}"
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
