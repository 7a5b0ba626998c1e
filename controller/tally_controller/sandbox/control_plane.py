"""How etcd, the API server and Kubernetes' own controllers are run."""

from pathlib import Path

from tally_controller.sandbox.plan import NODE_ADDRESS, SERVICE_RANGE, Layout, Plan, Process, flags

# etcd has no credentials, so it listens only on sockets in the private folder, where components run.
ETCD_SOCKET, _ETCD_PEER_SOCKET = "etcd.sock:1", "etcd.sock:2"
_ETCD_CLIENTS = f"unix://{ETCD_SOCKET}"
_ETCD_PEERS = f"unix://{_ETCD_PEER_SOCKET}"

_GO = {"GOGC": "200"}  # Collects half as often, since a laptop is shorter of cores than of memory.

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "resources": [
                {"group": "", "resources": ["pods", "pods/*"]},
                {"group": "argoproj.io", "resources": ["workflows", "workflows/*"]},
            ],
        }
    ],
}


def control_plane(programs: Path, layout: Layout, plan: Plan, *, audit: bool) -> dict[str, Process]:
    client = flags(
        kubeconfig=layout.kubeconfig,
        leader_elect=False,
        secure_port=0,
        kube_api_qps=1000,
        kube_api_burst=2000,
    )
    apiserver = _apiserver(layout, plan) + (_audit(layout) if audit else [])
    controllers = client + _controller_manager(layout, plan)
    processes = {
        "etcd": Process(
            argv=[f"{programs}/etcd", *_etcd()], env=_GO, sockets=[ETCD_SOCKET, _ETCD_PEER_SOCKET]
        ),
        "apiserver": Process(argv=[f"{programs}/kube-apiserver", *apiserver], env=_GO),
        "controller-manager": Process(argv=[f"{programs}/kube-controller-manager", *controllers], env=_GO),
    }
    if plan.node == "real":
        processes["scheduler"] = Process(argv=[f"{programs}/kube-scheduler", *client])
    return processes


def _etcd() -> list[str]:
    return flags(
        data_dir="etcd",
        listen_client_urls=_ETCD_CLIENTS,
        advertise_client_urls=_ETCD_CLIENTS,
        listen_peer_urls=_ETCD_PEERS,
        initial_advertise_peer_urls=_ETCD_PEERS,
        initial_cluster=f"default={_ETCD_PEERS}",
        quota_backend_bytes=8 * 2**30,  # The default is too small for tests at scale.
        election_timeout=500,  # A lone member still waits this long to elect itself.
        # Without it this etcd gives an idle resource no bookmarks, and its watch cache falls behind. The API
        # server waits 3 s for its cache to catch up, and each round costs some 60 ms of CPU.
        experimental_watch_progress_notify_interval="2s",
    )


def _apiserver(layout: Layout, plan: Plan) -> list[str]:
    real = plan.node == "real"
    return flags(
        etcd_servers=_ETCD_CLIENTS,
        bind_address="0.0.0.0" if real else "127.0.0.1",
        advertise_address=NODE_ADDRESS,
        secure_port=plan.ports.apiserver,
        tls_cert_file=layout.certificate,
        tls_private_key_file=layout.key,
        token_auth_file=layout.tokens,
        authorization_mode="RBAC",
        service_account_key_file=layout.signing_key,
        service_account_signing_key_file=layout.signing_key,
        service_account_issuer="https://kubernetes.default.svc",
        service_cluster_ip_range=SERVICE_RANGE,
        kubelet_preferred_address_types="InternalIP",
        kubelet_certificate_authority=layout.authority,
        kubelet_client_certificate=layout.certificate,
        kubelet_client_key=layout.key,
        max_requests_inflight=2000,
        max_mutating_requests_inflight=1000,
        feature_gates="WatchList=false",  # It needs etcd 3.4.31; on an older one, plain watches fail too.
    ) + ([] if real else flags(disable_admission_plugins="TaintNodesByCondition"))


def _audit(layout: Layout) -> list[str]:
    policy = layout.write_config("audit-policy.json", _AUDIT_POLICY)
    return flags(audit_policy_file=policy, audit_log_path=layout.audit_log, audit_log_maxsize=100_000)


def _controller_manager(layout: Layout, plan: Plan) -> list[str]:
    return flags(
        controllers="*" if plan.node == "real" else "*,-node-lifecycle-controller",
        service_account_private_key_file=layout.signing_key,
        root_ca_file=layout.authority,
        flex_volume_plugin_dir=layout.private / "volume-plugins",
        node_monitor_period="500ms",
        node_monitor_grace_period="24h",  # A busy or suspended machine has not lost its node.
        terminated_pod_gc_threshold=0,
    )
