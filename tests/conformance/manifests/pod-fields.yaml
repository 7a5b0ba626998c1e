# The pod reports what reached it: patches, metadata, volumes, an init container, host aliases and Argo's
# variables.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: pod-fields-}
spec:
  entrypoint: main
  podMetadata: {labels: {both: spec}, annotations: {note: noted}}
  podSpecPatch: '{"containers": [{"name": "main", "env": [{"name": "A", "value": "spec"}, {"name": "B", "value": "spec"}]}]}'
  volumes:
  - {name: work, emptyDir: {}}
  hostAliases:
  - {ip: 127.0.0.1, hostnames: [alias.test]}
  securityContext: {runAsUser: 1000}
  templates:
  - name: main
    inputs: {parameters: [{name: v, value: template}]}
    metadata: {labels: {both: template}}
    podSpecPatch: 'containers: [{name: main, env: [{name: B, value: "{{inputs.parameters.v}}"}]}]'
    initContainers:
    - name: prepare
      image: busybox
      command: [sh, -c, echo prepared > /work/note]
      mirrorVolumeMounts: true
    container:
      image: busybox
      command:
      - sh
      - -c
      - echo $A $B $BOTH $NOTE $NODE $ARGO_NODE_ID $ARGO_WORKFLOW_NAME $ARGO_CONTAINER_NAME `pwd; id -u; cat note; grep -c alias.test /etc/hosts` > /tmp/out
      workingDir: /work
      volumeMounts:
      - {name: work, mountPath: /work}
      env:
      - {name: BOTH, valueFrom: {fieldRef: {fieldPath: "metadata.labels['both']"}}}
      - {name: NOTE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['note']"}}}
      - name: NODE
        valueFrom: {fieldRef: {fieldPath: "metadata.annotations['workflows.argoproj.io/node-name']"}}
    outputs: {parameters: [{name: val, valueFrom: {path: /tmp/out}}]}
