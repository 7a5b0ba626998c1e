# docs/operations.md explains these by task.

image:
  # Where you pushed what `make image` built. Steps that have outputs pull it too, for the executor.
  repository: tallyflow
  # Empty means the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Run only this namespace's workflows, with Roles alone. Empty means every namespace.
workflowNamespace: ""

# Adds the CRDs that the cluster lacks. It never changes another's or removes any. Cluster-wide installs only.
installCRDs: true

# Lets whoever has Kubernetes' view, edit or admin role see or edit workflows. Cluster-wide installs only.
aggregatedRoles: true

# The controller's ConfigMap, under Argo's keys (docs/operations.md lists them). A change takes effect without a restart.
settings: {}

database:
  # A Secret with the key `uri` or `url`, or with `host`, `port`, `dbname`, `username` and `password`.
  secret: tallyflow-database
  # The same for the role that owns the schema, if the controller runs as another. Only the migration sees it.
  migrationSecret: ""
  # With migrationSecret: the role in `secret`, which is given the controller's rights after each migration.
  controllerRole: ""
  # The CA that signed the server's certificate, in a Secret or a ConfigMap. It turns verification on.
  ca:
    secret: ""
    configMap: ""
    key: ca.crt

# A single Postgres for a first try, in place of `database`. It has no standby, backup or TLS.
postgres:
  enabled: false
  image: postgres:17-bookworm
  # Empty means a random one. Set it where Helm cannot look into the cluster, as under `helm template`.
  # Postgres takes it only at its first start: changing it later locks the controller out.
  password: ""
  persistence:
    # Without it, the history goes when the pod does.
    enabled: true
    size: 10Gi
    storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 999
    runAsGroup: 999
    fsGroup: 999
    seccompProfile: {type: RuntimeDefault}

# Replicas divide the workflows among them, and take over from each other.
replicas: 2
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}
# More TALLY_* and OTEL_* variables, as in a container's `env`.
env: []
podAnnotations: {}
podLabels: {}
serviceAccountAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Replicas spread over each of these node labels.
topologySpread:
  keys: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  whenUnsatisfiable: ScheduleAnyway
disruptionBudget:
  enabled: true
  maxUnavailable: 1
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# Argo's REST API and the web page (docs/server.md). It is placed as the controller is, and has its `env`.
server:
  enabled: true
  replicas: 1
  database:
    # A Secret like `database.secret`, for a role of the server's own. Empty means that it shares the controller's.
    secret: ""
    # The role in that Secret, which is given the level `serve` after each migration.
    role: ""
  tls:
    # Turn it off only behind a proxy or a mesh that encrypts.
    enabled: true
    # A Secret with tls.crt and tls.key. Empty means that each pod signs a certificate for itself.
    secret: ""
  # The stores, besides the default repository's, that it may read artifacts from, as HOST[:PORT].
  artifactHosts: []
  # More flags of `tally server`.
  args: []
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# Has `helm uninstall` stop the controller and take our finalizer off steps' pods.
releaseOnUninstall: true

networkPolicy:
  enabled: false
  # Who may read the metrics, as a NetworkPolicy's peers. Empty means nobody.
  metricsFrom: []
  # Who, besides Tallyflow, may reach the bundled Postgres.
  postgresFrom: []
  # Who may reach the server, such as your ingress controller. Empty means nobody.
  serverFrom: []
  # Where the server may connect besides `egress`, such as an artifact store.
  serverEgress: []
  # Where the controller and the server may connect. Add `to` once you know your addresses.
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}] # DNS
    - ports: [{port: 443}, {port: 6443}] # the API server, and image registries
    - ports: [{port: 5432}] # Postgres
    - ports: [{port: 4317}, {port: 4318}] # an OpenTelemetry collector

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
