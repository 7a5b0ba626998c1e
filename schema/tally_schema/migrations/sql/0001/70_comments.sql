-- What `\d+` and BI tools show for `history`.

-- Comments on a view or a type, and then on its columns, given as name, text, name, text...
CREATE PROCEDURE ledger.describe(kind text, relation text, summary text, VARIADIC pairs text[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('COMMENT ON %s history.%I IS %L', kind, relation, summary);
    FOR place IN 1..cardinality(pairs) BY 2 LOOP
        EXECUTE format('COMMENT ON COLUMN history.%I.%I IS %L', relation, pairs[place], pairs[place + 1]);
    END LOOP;
END $$;

COMMENT ON SCHEMA history IS
    'What Tallyflow''s workflows did. Read-only. In text, a control character or a byte that is not UTF-8 reads \xNN.';

CALL ledger.describe('VIEW', 'workflows', 'One row per workflow, whether or not its Kubernetes object still exists.',
    'uid', 'The UID of its first Workflow object. Unlike a name, it is never used again.',
    'namespace', 'Its Kubernetes namespace.',
    'name', 'The name of its Workflow object.',
    'phase', 'Pending, Running, Succeeded, Failed or Error.',
    'run', '1, and one more for each retry of the workflow. The phase, the times and the message are the latest run''s.',
    'created_at', 'When its first object was created.',
    'started_at', 'When it began, having passed validation and any queue.',
    'finished_at', 'When it reached its final phase.',
    'duration_seconds', 'From started_at to finished_at. NULL until it has finished.',
    'message', 'Why it ended as it did.',
    'template', 'The template that its workflowTemplateRef names.',
    'template_scope', '"namespaced" for a WorkflowTemplate, "cluster" for a ClusterWorkflowTemplate.',
    'entrypoint', 'The template that it began with.',
    'creator', 'Who submitted it, spelled as an actor in history.events. "claimed:NAME" is from a label that anyone can write.',
    'labels', 'Its latest labels, as a JSON object.',
    'annotations', 'Its annotations at its start, as a JSON object.',
    'parameters', 'Its arguments once resolved, as a JSON object of strings.',
    'outputs', 'Its global output parameters, as a JSON object of strings.',
    'steps_done', 'How many of its Pod, Container, HTTP and Suspend nodes have succeeded, or the progress that they report.',
    'steps_total', 'How many there are so far.',
    'deleted_at', 'When its object was found to be gone.',
    'lost', 'Whether its object is missing with no deletion seen. It keeps its phase for 24 hours, to be recovered.',
    'imported', 'Whether it ran under Argo, and its events were reconstructed from its final status.',
    'last_seq', 'The sequence number of its latest event.');

CALL ledger.describe('VIEW', 'nodes', 'One row per node of a workflow: its steps and tasks, and what groups them, in all its runs.',
    'workflow_uid', 'The uid in history.workflows.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'id', 'Argo''s node id. A retry of the workflow uses it again, so it is unique only with run, or where not superseded.',
    'type', 'Pod, Container, HTTP, Steps, StepGroup, DAG, TaskGroup, Retry, Suspend, Skipped, ArtifactGC or, if imported, Plugin.',
    'phase', 'Pending, Running, Succeeded, Failed, Error, Skipped or Omitted.',
    'started_at', 'When the node came into being.',
    'finished_at', 'When it reached its final phase.',
    'duration_seconds', 'From started_at to finished_at. NULL until it has finished.',
    'seq', 'The event that started it. Order by this to list nodes as they began.',
    'name', 'Its full name, such as wf[0].build(1).',
    'display_name', 'Its short name, such as build(1).',
    'step', 'The name of the step, task or hook, with no loop item or attempt number.',
    'template', 'The template that it runs.',
    'parent_id', 'The node that waits for this one. NULL for the root.',
    'role', 'What it is to its parent: member, attempt, hook or exit. An ArtifactGC node has no parent, and is cleanup.',
    'depends_on', 'For a DAG task, the ids of the tasks that it depended on.',
    'message', 'Why it ended as it did.',
    'waiting_for', 'Why it stands still, when that is neither other nodes nor a pod at work. See history.waits.',
    'pod_name', 'The name of its pod.',
    'host', 'The Kubernetes node that ran its pod.',
    'exit_code', 'The exit code of its main container, or of its last attempt''s.',
    'inputs', 'Its input parameters, as a JSON object of strings.',
    'outputs', 'Its output parameters, as a JSON object of strings.',
    'result', 'Its standard output, if a later step uses it.',
    'run', 'The run of the workflow in which it started. A retry keeps what succeeded, under its own run.',
    'superseded', 'Whether a retry has taken it out of the workflow. Leave these out to see the workflow as it stands.',
    'daemon', 'Whether it is a daemon, which runs on beside the steps that follow it.',
    'memo_hit', 'Whether its outputs came from a memoize cache, so that nothing ran.');

CALL ledger.describe('VIEW', 'attempts', 'One row per try of a Pod or HTTP step, in all runs. A result that was reused has none.',
    'workflow_uid', 'The uid in history.workflows.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'workflow_template', 'The template that the workflow''s workflowTemplateRef names.',
    'workflow_labels', 'The workflow''s latest labels, as a JSON object.',
    'run', 'The run of the workflow in which it started.',
    'superseded', 'Whether a retry of the workflow has since taken it out.',
    'node_id', 'With run, the row in history.nodes.',
    'name', 'The node''s full name.',
    'step', 'The name of the step, task or hook, with no loop item or attempt number.',
    'template', 'The template that it runs.',
    'attempt', '1 for the first try, 2 for the next by its retryStrategy, and so on. Each run counts from 1.',
    'retry_node_id', 'The Retry node that all tries of this step share. NULL with no retryStrategy.',
    'phase', 'Pending, Running, Succeeded, Failed or Error.',
    'message', 'Why it ended as it did.',
    'pod_name', 'The name of its pod.',
    'host', 'The Kubernetes node that ran it.',
    'image', 'The main container''s image, as the manifest names it.',
    'image_digest', 'The digest of the image that ran, as the kubelet reported it.',
    'exit_code', 'The main container''s exit code.',
    'reason', 'Kubernetes'' word for how it ended, such as OOMKilled or Evicted.',
    'disruption', 'What interrupted it from outside: a deletion, an eviction, a preemption or the loss of its host.',
    'cpu_requested', 'Cores that the main container requested, or else its limit.',
    'memory_requested', 'Bytes that the main container requested, or else its limit.',
    'requests', 'All that the main container requested, as a JSON object of Kubernetes quantities.',
    'started_at', 'When the node came into being.',
    'pod_created_at', 'When its pod was seen to exist.',
    'running_at', 'When its main container started, by the cluster''s clock, in whole seconds.',
    'ended_at', 'When its containers ended, by the cluster''s clock, in whole seconds.',
    'finished_at', 'When the node reached its final phase.',
    'queued_seconds', 'Until its pod existed: look-ups, locks, quotas and admission. NULL until that is over.',
    'pending_seconds', 'From then until it ran: scheduling and pulling the image. NULL until that is over.',
    'running_seconds', 'From running_at to ended_at. NULL until it has ended, or if it never ran.');

CALL ledger.describe('VIEW', 'events', 'The log: one row for each thing that happened to a workflow.',
    'workflow_uid', 'The uid in history.workflows.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'seq', 'Its place in the workflow''s log: 1, 2, 3, with no gaps.',
    'at', 'When it was recorded. It never decreases within a workflow.',
    'type', 'What happened, such as NodeStarted or PodEnded.',
    'node_id', 'The node that it concerns, if any.',
    'actor', '"controller", "kubernetes" (seen in the cluster), "import", "login:ROLE" (a database login), "user:NAME via login:ROLE" (through the server) or "claimed:NAME" (a label).',
    'verified', 'Whether we know who acted: the controller itself, a login that Postgres authenticated, or a user whom the server did.',
    'cause', 'The seq of the event that led to this one. NULL for what came from outside.',
    'data', 'The event''s fields, without those that hold their defaults.');

CALL ledger.describe('VIEW', 'waits', 'What each unfinished node, or a workflow as a whole, is waiting for now.',
    'workflow_uid', 'The uid in history.workflows.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'node_id', 'The id in history.nodes. NULL if it is the workflow that waits.',
    'node_name', 'The node''s full name.',
    'kind', '"nodes" (those in waiting_on), "pod" (it is at work), or a reason such as person, backoff, creating, scheduling, lock, queue, belonging or lost.',
    'message', 'The detail, such as the scheduler''s message.',
    'waiting_on', 'The ids of its children that have yet to end.',
    'since', 'When this wait began.',
    'until', 'When it will end by itself, if it is a timer, or when a lost workflow will be given up.');

CALL ledger.describe('VIEW', 'forgotten', 'One tombstone per workflow that `tally forget` erased.',
    'uid', 'The UID of its Workflow object.',
    'namespace', 'Its Kubernetes namespace.',
    'name', 'The name of its Workflow object.',
    'phase', 'How it had ended.',
    'created_at', 'When its object was created.',
    'forgotten_at', 'When it was erased.',
    'actor', '"login:ROLE": the database login that erased it.',
    'reason', 'The reason that was given.');

COMMENT ON FUNCTION history.nodes_as_of IS 'A workflow''s rows of history.nodes as they were just after the event `seq`.';
COMMENT ON FUNCTION history.nodes_at IS 'A workflow''s rows of history.nodes as they were at a moment.';

COMMENT ON FUNCTION history.fleet_at IS 'The workflows that were pending or running at a moment, in any of their runs.';
CALL ledger.describe('TYPE', 'fleet_member', 'A row of history.fleet_at.',
    'uid', 'The uid in history.workflows.',
    'namespace', 'Its Kubernetes namespace.',
    'name', 'The name of its Workflow object.',
    'phase', 'Pending or Running, at that moment.',
    'run', 'The run that it was in.',
    'created_at', 'When its object was created.',
    'started_at', 'When that run began. NULL if it had not yet.',
    'pods_pending', 'Its pods that had been asked for and were not yet running.',
    'pods_running', 'Its pods that were running.',
    'pods_finished', 'Its pods that had ended, without those that a retry had superseded.');

COMMENT ON FUNCTION history.critical_path IS
    'The chain of steps that decided how long a workflow''s latest run took, or has taken so far, in order.';
CALL ledger.describe('TYPE', 'path_step', 'A row of history.critical_path.',
    'place', '1 for the first on the path.',
    'node_id', 'The id in history.nodes.',
    'name', 'The node''s full name.',
    'type', 'Pod, HTTP or Suspend. In an imported workflow, also Plugin.',
    'template', 'The template that it runs.',
    'phase', 'Its phase now.',
    'started_at', 'When the node came into being.',
    'finished_at', 'When it reached its final phase or, for a daemon, became ready.',
    'duration_seconds', 'From started_at to finished_at. NULL until it has finished.',
    'gap_seconds', 'From the end of the previous one to its start: a back-off, a limit, or the controller''s own delay.');
