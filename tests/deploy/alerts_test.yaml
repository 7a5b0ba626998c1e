# For `promtool test rules`. In each case installation `ill` has the trouble, and `well` only looks as if it might.
rule_files: [../../deploy/chart/files/alerts.yaml]
tests:
  - name: down only once the last replica is
    interval: 1m
    input_series:
      - {series: 'up{job="tallyflow",pod="a"}', values: 0x20}
      - {series: 'up{job="tallyflow",pod="b"}', values: 1x10 0x10}
      - {series: 'up{job="other"}', values: 1x20}
    alert_rule_test:
      - {alertname: TallyflowDown, eval_time: 12m}
      - alertname: TallyflowDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No Tallyflow replica answers.}

  - name: shards count only under a valid lease, and a hand-over is no trouble
    interval: 1m
    input_series:
      - {series: 'tallyflow_shards_owned{namespace="ill",pod="a"}', values: 64x10}
      - {series: 'tallyflow_lease_valid{namespace="ill",pod="a"}', values: 0x10}
      - {series: 'tallyflow_shards_owned{namespace="well",pod="a"}', values: 32x10}
      - {series: 'tallyflow_lease_valid{namespace="well",pod="a"}', values: 1x10}
      - {series: 'tallyflow_shards_owned{namespace="well",pod="b"}', values: 32x3 0 0 32x4}
      - {series: 'tallyflow_lease_valid{namespace="well",pod="b"}', values: 1x10}
    alert_rule_test:
      - alertname: TallyflowShardsUnserved
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ill}
            exp_annotations: {summary: Some workflows have no controller.}

  - name: commits that keep failing, unlike a fail-over or a fence
    interval: 1m
    input_series:
      - {series: 'tallyflow_commit_failures_total{namespace="ill",reason="Unavailable"}', values: 0+5x10}
      - {series: 'tallyflow_commit_failures_total{namespace="well",reason="Unavailable"}', values: 0 0 50x8}
      - {series: 'tallyflow_commit_failures_total{namespace="well",reason="Fenced"}', values: 0+5x10}
    alert_rule_test:
      - alertname: TallyflowCommitsFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ill, reason: Unavailable}
            exp_annotations: {summary: Postgres does not take the controller's events.}

  - name: a held workflow
    interval: 1m
    input_series:
      - {series: 'tallyflow_workflows_held{namespace="ill"}', values: 1x5}
      - {series: 'tallyflow_workflows_held{namespace="well"}', values: 0x5}
    alert_rule_test:
      - alertname: TallyflowWorkflowsHeld
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ill}
            exp_annotations: {summary: "The cluster is ahead of the database, so workflows are held."}

  - name: a replica that stays unready
    interval: 1m
    input_series:
      - {series: 'tallyflow_ready{namespace="ill",pod="a"}', values: 0x12}
      - {series: 'tallyflow_ready{namespace="well",pod="a"}', values: 1x8 0x3}
    alert_rule_test:
      - alertname: TallyflowReplicaNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill, pod: a}
            exp_annotations: {summary: A replica is not ready.}

  - name: five slow commits in a hundred, unlike one in a thousand
    interval: 1m
    input_series:
      - {series: 'tallyflow_commit_seconds_bucket{namespace="ill",le="1"}', values: 0+95x15}
      - {series: 'tallyflow_commit_seconds_bucket{namespace="ill",le="2.5"}', values: 0+100x15}
      - {series: 'tallyflow_commit_seconds_bucket{namespace="ill",le="+Inf"}', values: 0+100x15}
      - {series: 'tallyflow_commit_seconds_bucket{namespace="well",le="1"}', values: 0+999x15}
      - {series: 'tallyflow_commit_seconds_bucket{namespace="well",le="2.5"}', values: 0+1000x15}
      - {series: 'tallyflow_commit_seconds_bucket{namespace="well",le="+Inf"}', values: 0+1000x15}
    alert_rule_test:
      - alertname: TallyflowCommitsSlow
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: One commit in a hundred takes over a second.}

  - name: an old inbox, unlike creates that wait for a quota
    interval: 1m
    input_series:
      - {series: 'tallyflow_queue_age_seconds{namespace="ill",queue="inbox"}', values: 45x10}
      - {series: 'tallyflow_queue_age_seconds{namespace="well",queue="inbox"}', values: 2x10}
      - {series: 'tallyflow_queue_age_seconds{namespace="well",queue="creates"}', values: 900x10}
    alert_rule_test:
      - alertname: TallyflowFallingBehind
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill, queue: inbox}
            exp_annotations: {summary: Work waits over 30 seconds for the controller.}

  - name: unanswered requests, unlike conflicts and full quotas
    interval: 1m
    input_series:
      - {series: 'tallyflow_api_requests_total{namespace="ill",code="200"}', values: 0+92x15}
      - {series: 'tallyflow_api_requests_total{namespace="ill",code="503"}', values: 0+4x15}
      - {series: 'tallyflow_api_requests_total{namespace="ill",code="none"}', values: 0+4x15}
      - {series: 'tallyflow_api_requests_total{namespace="well",code="409"}', values: 0+50x15}
      - {series: 'tallyflow_api_requests_total{namespace="well",code="403"}', values: 0+50x15}
      - {series: 'tallyflow_api_requests_total{namespace="well",code="500"}', values: 0+1x15}
    alert_rule_test:
      - alertname: TallyflowApiErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: Over 5% of requests to Kubernetes fail.}

  - name: one occurrence is enough, and clears after half an hour
    interval: 1m
    input_series:
      - {series: 'tallyflow_drift_total{namespace="ill",resource="pods"}', values: 0x41 1x40}
      - {series: 'tallyflow_drift_total{namespace="well",resource="pods"}', values: 3x82}
      - {series: 'tallyflow_workflows_lost_total{namespace="ill"}', values: 0x41 1x40}
      - {series: 'tallyflow_workflows_lost_total{namespace="well"}', values: 3x82}
      - {series: 'tallyflow_workflows_set_aside_total{namespace="ill"}', values: 0x41 1x40}
      - {series: 'tallyflow_workflows_set_aside_total{namespace="well"}', values: 3x82}
    alert_rule_test:
      - alertname: TallyflowWatchMissedChanges
        eval_time: 43m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill, resource: pods}
            exp_annotations: {summary: A sweep found changes that a watch never delivered.}
      - alertname: TallyflowWorkflowsLost
        eval_time: 43m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: Workflow objects vanished with no deletion seen.}
      - alertname: TallyflowWorkflowSetAside
        eval_time: 43m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: Deciding on a workflow crashed.}
      - {alertname: TallyflowWatchMissedChanges, eval_time: 75m}
      - {alertname: TallyflowWorkflowsLost, eval_time: 75m}
      - {alertname: TallyflowWorkflowSetAside, eval_time: 75m}

  - name: what a new replica finds as it catches up, before its first scrape
    interval: 1m
    input_series:
      - {series: 'tallyflow_workflows_lost_total{namespace="ill",pod="new"}', values: _x5 2x40}
      - {series: 'tallyflow_workflows_lost_total{namespace="well",pod="new"}', values: _x5 0x40}
      - {series: 'tallyflow_workflows_set_aside_total{namespace="ill",pod="new"}', values: _x5 1x40}
      - {series: 'tallyflow_workflows_set_aside_total{namespace="well",pod="new"}', values: _x5 0x40}
    alert_rule_test:
      - alertname: TallyflowWorkflowsLost
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: Workflow objects vanished with no deletion seen.}
      - alertname: TallyflowWorkflowSetAside
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: Deciding on a workflow crashed.}
      - {alertname: TallyflowWorkflowsLost, eval_time: 40m}
      - {alertname: TallyflowWorkflowSetAside, eval_time: 40m}

  - name: a trace backlog that grows
    interval: 1m
    input_series:
      - {series: 'tallyflow_trace_backlog_age_seconds{namespace="ill"}', values: 0+60x25}
      - {series: 'tallyflow_trace_backlog_age_seconds{namespace="well"}', values: 30x25}
    alert_rule_test:
      - alertname: TallyflowTracesBehind
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations: {summary: Trace export is over ten minutes behind.}
