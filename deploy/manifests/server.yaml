# Written by `make manifests` from chart/templates/server.yaml. Do not edit.
# No role is bound to it. The server reaches Kubernetes only with its callers' tokens.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tallyflow-server
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: server
---
apiVersion: v1
kind: Service
metadata:
  name: tallyflow-server
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: server
spec:
  type: ClusterIP
  ports:
    - {name: web, port: 2746, targetPort: web, appProtocol: https}
  selector:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: server
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tallyflow-server
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: server
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: tallyflow
      app.kubernetes.io/instance: "tallyflow"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: tallyflow
        app.kubernetes.io/name: tallyflow
    spec:
      serviceAccountName: tallyflow-server
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: "kubernetes.io/hostname"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tallyflow
              app.kubernetes.io/instance: "tallyflow"
              app.kubernetes.io/component: server
        - topologyKey: "topology.kubernetes.io/zone"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tallyflow
              app.kubernetes.io/instance: "tallyflow"
              app.kubernetes.io/component: server
      containers:
        - name: server
          args:
            - server
            - --address=
            # For the migration, which the controller's pods run.
            - --wait=240
          image: "tallyflow:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          env:
            - {name: TALLY_SETTINGS_FILE, value: /etc/tallyflow/settings}
            - {name: TALLY_EXECUTOR_IMAGE, value: "tallyflow:0.1.0"}
            - {name: TALLY_DATABASE_DIR, value: /etc/tallyflow/database}
          volumeMounts:
            - {name: settings, mountPath: /etc/tallyflow/settings, readOnly: true}
            - {name: database, mountPath: /etc/tallyflow/database, readOnly: true}
            - {name: tls, mountPath: /tmp}
          ports:
            - {name: web, containerPort: 2746}
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending to a pod for a moment after it is told to stop.
            preStop:
              exec: {command: [/bin/busybox, sleep, "3"]}
      volumes:
        - name: settings
          configMap: {name: tallyflow}
        - name: database
          secret: {secretName: "tallyflow-database"}
        - name: tls
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
