"""The controller's own metrics. Each replica reports on its shards, and no label names a workflow."""

from tally_controller.telemetry.instruments import Counter, Gauge, Histogram, Instrument
from tally_ledger.model import WaitKind

_BRIEF = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_LONG = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 14400, 86400)
_ENDINGS = ("Succeeded", "Failed", "Error")
_WATCHED = ("workflows", "pods")
_QUEUES = ("turns", "inbox", "creates", "requests")

WORKFLOWS = Gauge(
    "tallyflow_workflows", "Unfinished workflows, without the queued.", phase=("Pending", "Running")
)
SUBMITTED = Counter("tallyflow_workflows_submitted_total", "Workflows taken in.")
FINISHED = Counter("tallyflow_workflows_finished_total", "Workflows that ended.", phase=_ENDINGS)
DURATION = Histogram(
    "tallyflow_workflow_duration_seconds", "From a workflow's start to its end.", _LONG, phase=_ENDINGS
)
HELD = Gauge("tallyflow_workflows_held", "Workflows held because the cluster is ahead of the ledger.")
FOREIGN = Gauge("tallyflow_workflows_foreign", "Workflows left alone: they have a phase and no history.")
LOST = Counter("tallyflow_workflows_lost_total", "Workflows whose object vanished with no deletion seen.")
AWAITING_RECOVERY = Gauge("tallyflow_workflows_awaiting_recovery", "Lost workflows that can be recovered.")
SET_ASIDE = Counter("tallyflow_workflows_set_aside_total", "Times that deciding on a workflow crashed.")
WAITING = Gauge("tallyflow_nodes_waiting", "Nodes that stand still, by reason.", kind=tuple(WaitKind))

PODS = Gauge("tallyflow_pods", "Pods not yet released.", phase=("Creating", "Pending", "Running", "Ended"))
PODS_FINISHED = Counter("tallyflow_pods_finished_total", "Pods that ended.", phase=_ENDINGS)
PODS_DISRUPTED = Counter("tallyflow_pods_disrupted_total", "Pods deleted, evicted, preempted or lost.")
STRAYS = Counter("tallyflow_stray_pods_total", "Pods that appeared for a closed attempt.")
POD_START = Histogram(
    "tallyflow_pod_start_seconds", "From the decision to create a pod to seeing it run.", _LONG
)

QUEUE_DEPTH = Gauge("tallyflow_queue_depth", "Items in a queue.", queue=_QUEUES)
QUEUE_AGE = Gauge("tallyflow_queue_age_seconds", "How long a queue's oldest item has waited.", queue=_QUEUES)
HAND_OFF = Histogram(
    "tallyflow_handoff_seconds", "From taking in a pod's end to sending the next pod's create.", _BRIEF
)
EVENTS = Counter("tallyflow_events_total", "Events committed.")
COMMIT = Histogram("tallyflow_commit_seconds", "From offering events to the ledger to their commit.", _BRIEF)
COMMIT_FAILURES = Counter(
    "tallyflow_commit_failures_total",
    "Commits that failed.",
    reason=("Unavailable", "Conflict", "Fenced", "Rejected"),
)

API_REQUESTS = Counter(
    "tallyflow_api_requests_total",
    "Requests to Kubernetes. The code is `none` if no answer came.",
    verb=(),
    resource=(),
    code=(),
)
API_LATENCY = Histogram(
    "tallyflow_api_request_seconds", "From a request to its answer's headers.", _BRIEF, verb=(), resource=()
)
WATCH_RESTARTS = Counter(
    "tallyflow_watch_restarts_total",
    "Watches that ended. `timeout` is the normal way.",
    resource=_WATCHED,
    reason=("timeout", "expired", "error"),
)
CATCH_UPS = Counter(
    "tallyflow_catch_ups_total", "Comparisons made for want of a valid cursor.", resource=_WATCHED
)
SWEEPS = Counter(
    "tallyflow_sweeps_total", "Background comparisons.", resource=_WATCHED, result=("ok", "error")
)
DRIFT = Counter(
    "tallyflow_drift_total",
    "Changes that a sweep found, that the watch had not delivered, and that led to an event.",
    resource=_WATCHED,
)

READY = Gauge("tallyflow_ready", "1 if the replica is ready.")
LEASE = Gauge("tallyflow_lease_valid", "1 if the replica's lease lets it act.")
SHARDS = Gauge("tallyflow_shards_owned", "Shards that the replica serves. All replicas' add up to 64.")
LOOP_LAG = Histogram("tallyflow_event_loop_lag_seconds", "How late the event loop runs a timer.", _BRIEF)

TRACE_BACKLOG = Gauge("tallyflow_trace_backlog_events", "Events that trace export has yet to pass.")
TRACE_BACKLOG_AGE = Gauge("tallyflow_trace_backlog_age_seconds", "The age of the oldest of those events.")
SPANS = Counter("tallyflow_spans_exported_total", "Spans that the collector accepted.")
EXPORT_FAILURES = Counter(
    "tallyflow_export_failures_total", "OTLP exports that failed.", signal=("traces", "metrics")
)
DECLARED_SERIES = Gauge("tallyflow_declared_series", "Series of the metrics that manifests declare.")
DECLARED_ERRORS = Counter(
    "tallyflow_declared_metric_errors_total",
    "Values of declared metrics that were dropped.",
    reason=("invalid", "conflict", "limit"),
)

BUILD = Gauge("tallyflow_build_info", "Always 1.", version=())
CPU = Counter("process_cpu_seconds_total", "Processor time used.")
MEMORY = Gauge("process_resident_memory_bytes", "Memory in use.")

CATALOGUE = [each for each in list(globals().values()) if isinstance(each, Instrument)]
