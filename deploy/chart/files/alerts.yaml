# Prometheus rules, for replicas scraped as job="tallyflow". `namespace` tells installations apart.
# docs/operations.md says what to do about each.
groups:
  - name: tallyflow
    rules:
      - alert: TallyflowDown
        expr: absent(up{job="tallyflow"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations: {summary: No Tallyflow replica answers.}

      - alert: TallyflowShardsUnserved
        expr: sum by (namespace) (tallyflow_shards_owned * tallyflow_lease_valid) < 64
        for: 3m
        labels: {severity: critical}
        annotations: {summary: Some workflows have no controller.}

      - alert: TallyflowCommitsFailing
        # Conflict and Fenced are how a hand-over normally ends.
        expr: sum by (namespace, reason) (rate(tallyflow_commit_failures_total{reason=~"Unavailable|Rejected"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Postgres does not take the controller's events.}

      - alert: TallyflowWorkflowsHeld
        expr: sum by (namespace) (tallyflow_workflows_held) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The cluster is ahead of the database, so workflows are held."}

      - alert: TallyflowReplicaNotReady
        expr: tallyflow_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A replica is not ready.}

      - alert: TallyflowCommitsSlow
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(tallyflow_commit_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One commit in a hundred takes over a second.}

      - alert: TallyflowFallingBehind
        # Not `creates`, which rightly waits for as long as a quota is full.
        expr: max by (namespace, queue) (tallyflow_queue_age_seconds{queue=~"turns|inbox"}) > 30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Work waits over 30 seconds for the controller.}

      - alert: TallyflowApiErrors
        expr: |
          sum by (namespace) (rate(tallyflow_api_requests_total{code=~"none|401|429|5.."}[5m]))
            / sum by (namespace) (rate(tallyflow_api_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of requests to Kubernetes fail.}

      - alert: TallyflowWatchMissedChanges
        expr: sum by (namespace, resource) (increase(tallyflow_drift_total[30m])) > 0
        labels: {severity: warning}
        annotations: {summary: A sweep found changes that a watch never delivered.}

      - alert: TallyflowWorkflowsLost
        # A new replica finds these before its first scrape, and increase() would miss them. So a new series counts whole.
        expr: |
          sum by (namespace) (
            (tallyflow_workflows_lost_total unless tallyflow_workflows_lost_total offset 30m)
              or increase(tallyflow_workflows_lost_total[30m])
          ) > 0
        labels: {severity: warning}
        annotations: {summary: Workflow objects vanished with no deletion seen.}

      - alert: TallyflowWorkflowSetAside
        expr: |
          sum by (namespace) (
            (tallyflow_workflows_set_aside_total unless tallyflow_workflows_set_aside_total offset 30m)
              or increase(tallyflow_workflows_set_aside_total[30m])
          ) > 0
        labels: {severity: warning}
        annotations: {summary: Deciding on a workflow crashed.}

      - alert: TallyflowTracesBehind
        expr: max by (namespace) (tallyflow_trace_backlog_age_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Trace export is over ten minutes behind.}
