# Written by `make manifests` from chart/templates/controller.yaml. Do not edit.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tallyflow
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  # No replica is ready while Postgres is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tallyflow
      app.kubernetes.io/instance: "tallyflow"
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: Service
metadata:
  name: tallyflow-metrics
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: controller
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics matter.
  publishNotReadyAddresses: true
  ports:
    - {name: metrics, port: 8081, targetPort: metrics}
  selector:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: controller
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tallyflow
  namespace: "tallyflow"
  labels:
    app.kubernetes.io/name: tallyflow
    app.kubernetes.io/instance: "tallyflow"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  # An old replica goes only when a new one has migrated and is ready.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: tallyflow
      app.kubernetes.io/instance: "tallyflow"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: tallyflow
        app.kubernetes.io/name: tallyflow
      annotations:
        kubectl.kubernetes.io/default-container: controller
    spec:
      serviceAccountName: tallyflow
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
              app.kubernetes.io/component: controller
        - topologyKey: "topology.kubernetes.io/zone"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tallyflow
              app.kubernetes.io/instance: "tallyflow"
              app.kubernetes.io/component: controller
      initContainers:
        # Of two that start at once, one waits for the other's lock.
        - name: migrate
          args: [migrate]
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
              cpu: 250m
              memory: 256Mi
          env:
            - {name: TALLY_SETTINGS_FILE, value: /etc/tallyflow/settings}
            - {name: TALLY_EXECUTOR_IMAGE, value: "tallyflow:0.1.0"}
            - {name: TALLY_DATABASE_DIR, value: /etc/tallyflow/database}
          volumeMounts:
            - {name: settings, mountPath: /etc/tallyflow/settings, readOnly: true}
            - {name: database, mountPath: /etc/tallyflow/database, readOnly: true}
      containers:
        - name: controller
          args: [controller]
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
              cpu: 250m
              memory: 256Mi
          env:
            - {name: TALLY_SETTINGS_FILE, value: /etc/tallyflow/settings}
            - {name: TALLY_EXECUTOR_IMAGE, value: "tallyflow:0.1.0"}
            - {name: TALLY_DATABASE_DIR, value: /etc/tallyflow/database}
          volumeMounts:
            - {name: settings, mountPath: /etc/tallyflow/settings, readOnly: true}
            - {name: database, mountPath: /etc/tallyflow/database, readOnly: true}
          ports:
            - {name: metrics, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
      volumes:
        - name: settings
          configMap: {name: tallyflow}
        - name: database
          secret: {secretName: "tallyflow-database"}
