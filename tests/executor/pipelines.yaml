# The templates of test_pipelines.py. STORE stands for the sandbox's bucket, with its endpoint and Secret.
volumes:
  - {name: work, emptyDir: {}}
  - {name: closed, emptyDir: {}}
templates:
  - name: files
    steps:
      - - {name: write, template: write}
      - - name: read
          template: read
          arguments:
            artifacts:
              - {name: tarred, from: "{{steps.write.outputs.artifacts.tarred}}"}
              - {name: zipped, from: "{{steps.write.outputs.artifacts.zipped}}"}
              - {name: loose, from: "{{steps.write.outputs.artifacts.loose}}"}
              - {name: single, from: "{{steps.write.outputs.artifacts.single}}"}
  - name: write
    archiveLocation: {archiveLogs: true}
    script:
      image: busybox
      command: [sh, -e]
      workingDir: /work
      volumeMounts: [{name: work, mountPath: /work}]
      securityContext: {runAsUser: 1234}
      source: |
        umask 077
        mkdir -p tree/sub tree/empty
        echo one > tree/sub/file; ln tree/sub/file tree/twin; ln -s sub/file tree/link
        head -c 300000 /dev/urandom > tree/noise; echo alone > /tmp/single
        head -c 6000 /dev/urandom | base64 -w0 > /tmp/large
        echo to stdout; echo to stderr >&2
    outputs:
      parameters: [{name: large, valueFrom: {path: /tmp/large}}]
      artifacts:
        - {name: tarred, path: /work/tree/, archive: {tar: {compressionLevel: 1}}}
        - {name: zipped, path: /work/tree, archive: {zip: {}}}
        - {name: unwritten, path: /tmp/unwritten, optional: true}
        - {name: loose, path: /work/tree/sub, archive: {none: {}}}
        - {name: single, path: /tmp/single}
  - name: read
    inputs:
      artifacts:
        - {name: tarred, path: /in/tarred}
        - {name: zipped, path: /work/deep/zipped, archive: {zip: {}}}
        - {name: loose, path: /closed/loose, mode: 0750, recurseMode: true}
        - {name: single, path: /in/single, mode: 0400}
        - {name: raw, path: /in/raw, raw: {data: "$(HOME) $$"}}
        - {name: absent, path: /work/absent, optional: true, s3: {<<: STORE, key: no/such/key}}
    initContainers:
      - name: first
        image: busybox
        command: [cp, /in/raw, /work/copied]
        env: [{name: PART, value: part}]
        mirrorVolumeMounts: true
    script:
      image: busybox
      command: [sh, -e]
      volumeMounts: [{name: work, mountPath: /work}, {name: closed, mountPath: /closed, subPathExpr: $(PART)}]
      env: [{name: PART, value: part}]
      source: |
        cat /in/tarred/link /in/tarred/twin /work/deep/zipped/link /closed/loose/file /in/single /work/copied; echo
        cmp /in/tarred/noise /work/deep/zipped/noise; test -d /in/tarred/empty; test ! -e /work/absent
        stat -c '%a %u' /in/single /closed/loose/file /in/tarred/twin
        test ! -e /var/run/tallyflow-secrets

  - name: services
    steps:
      - - {name: server, template: server}
        - {name: set, template: set}
        - name: long
          template: long
          arguments: {parameters: [{name: text, value: "{{=sprig.repeat(140000, 'x')}}"}]}
      - - name: client
          template: client
          arguments: {parameters: [{name: ip, value: "{{steps.server.ip}}"}]}
  - name: server
    daemon: true
    container:
      image: busybox
      command: [sh, -c, "sleep 2; echo served > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
      readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
  - name: client
    inputs:
      parameters: [{name: ip}]
      artifacts: [{name: page, path: /page, http: {url: "http://{{inputs.parameters.ip}}:8080/index.html"}}]
    container:
      image: busybox
      command: [sh, -ec, "cat /page; until [ -e /work/up ]; do sleep 0.2; done"]
      volumeMounts: [{name: work, mountPath: /work}]
    sidecars:
      - name: polite
        image: busybox
        command: [sh, -c, "trap 'echo flushed; exit 0' TERM; touch /work/up; sleep 600"]
        mirrorVolumeMounts: true
      - {name: deaf, image: busybox, command: [sh, -c, "trap '' TERM; sleep 600"]}
    podSpecPatch: "terminationGracePeriodSeconds: 3"
  - name: long
    inputs: {parameters: [{name: text}]}
    container:
      image: busybox
      command: [sh, -c, 'echo $0; wc -c < ${0#@}']
      args: ["{{inputs.parameters.text}}"]
  - name: set
    containerSet:
      volumeMounts: [{name: work, mountPath: /work}]
      retryStrategy: {retries: 3, duration: 100ms}
      containers:
        - {name: last, image: busybox, dependencies: [main], command: [sh, -c, "sleep 1; echo last >> /work/order"]}
        - {name: main, image: busybox, dependencies: [flaky], command: [sh, -c, "echo main >> /work/order"]}
        - {name: flaky, image: busybox, command: [sh, -c, "echo try >> /work/order; [ $(wc -l < /work/order) = 3 ]"]}
    outputs:
      parameters: [{name: order, valueFrom: {path: /work/order}}]

  - name: progress
    container:
      image: busybox
      command: [sh, -c, "echo 1/10 >> $ARGO_PROGRESS_FILE; echo 3/10 >> $ARGO_PROGRESS_FILE; sleep 600"]

  - name: failures
    steps:
      - - {name: missing-input, template: missing-input}
        - {name: missing-output, template: missing-output}
        - {name: wrong-credential, template: wrong-credential}
        - {name: missing-secret, template: missing-secret}
        - {name: store-down, template: store-down}
        - {name: failed-upload, template: failed-upload}
        - {name: failed-step, template: failed-step}
        - {name: failed-sidecar, template: failed-sidecar}
        - {name: failed-set, template: failed-set}
  - name: missing-input
    inputs: {artifacts: [{name: in, path: /in, s3: {<<: STORE, key: no/such/key}}]}
    container: &nothing {image: busybox, command: ["true"]}
  - name: missing-output
    container: *nothing
    outputs: {artifacts: [{name: out, path: /tmp/out}]}
  - name: wrong-credential
    inputs:
      artifacts:
        - {name: in, path: /in, s3: {<<: STORE, key: any, secretKeySecret: {name: my-minio-cred, key: accesskey}}}
    container: *nothing
  - name: missing-secret
    inputs:
      artifacts: [{name: in, path: /in, s3: {<<: STORE, key: any, secretKeySecret: {name: nobody, key: word}}}]
    container: *nothing
  - name: store-down
    container: *nothing
    outputs:
      # The pod's own loopback, where nothing listens.
      artifacts: [{name: out, path: /bin/busybox, s3: {<<: STORE, key: any, endpoint: "127.0.0.1:9000"}}]
  - name: failed-upload
    container: *nothing
    outputs:
      artifacts:
        - {name: out, path: /bin/busybox, s3: {<<: STORE, key: any, bucket: no-such-bucket}}
        - {name: next, path: /bin/busybox}
  - name: failed-step
    container:
      image: busybox
      command: [sh, -c, "echo clue > /tmp/clue; ln -s /var/run/tallyflow-secrets/my-minio-cred/secretkey /tmp/bait; exit 3"]
    outputs:
      artifacts: [{name: bait, path: /tmp/bait}, {name: clue, path: /tmp/clue}]
  - name: failed-sidecar
    container:
      image: busybox
      command: [sh, -c, "until [ -e /work/up ]; do sleep 0.2; done"]
      volumeMounts: [{name: work, mountPath: /work}]
    sidecars:
      - name: rude
        image: busybox
        command: [sh, -c, "trap 'exit 5' TERM; touch /work/up; sleep 600"]
        mirrorVolumeMounts: true
  - name: failed-set
    containerSet:
      containers:
        - {name: after, image: busybox, dependencies: [broken], command: ["true"]}
        - {name: beside, image: busybox, command: [sleep, "600"]}
        - {name: broken, image: busybox, command: [sh, -c, "exit 7"]}
