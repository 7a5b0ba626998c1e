-- The public, read-only API: its views. Each column is explained in 70_comments.sql.
CREATE SCHEMA history;

CREATE FUNCTION ledger.fact_name(namespace text, fact jsonb) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(ledger.shown_text(namespace, fact #> '{subject,name}'), '');

CREATE VIEW history.workflows AS
SELECT stream AS uid, namespace, name, phase, coalesce((data ->> 'run')::integer, 1) AS run,
       created_at, started_at, finished_at,
       ledger.seconds(started_at, finished_at) AS duration_seconds,
       ledger.shown_text(namespace, data -> 'message') AS message,
       split_part(template, '/', 2) AS template,
       split_part(template, '/', 1) AS template_scope,
       ledger.shown_text(namespace, data -> 'entrypoint') AS entrypoint,
       (SELECT nullif(actor, 'kubernetes') FROM ledger.milestones
        WHERE (stream, born) = (workflow.stream, workflow.born)
          AND (seq = 1 OR (type = 'OperationAttested' AND data ->> 'operation' IN ('submit', 'resubmit')))
        ORDER BY seq = 1, seq LIMIT 1) AS creator,
       labels,
       (SELECT coalesce(jsonb_object_agg(ledger.fact_name(namespace, data), ledger.shown_text(namespace, data -> 'value')), '{}')
        FROM ledger.facts WHERE (stream, born, kind) = (workflow.stream, workflow.born, 'annotation')) AS annotations,
       (SELECT coalesce(jsonb_object_agg(ledger.fact_name(namespace, data), ledger.shown_text(namespace, data -> 'value')), '{}')
        FROM ledger.facts WHERE (stream, born, kind) = (workflow.stream, workflow.born, 'parameter')) AS parameters,
       (SELECT coalesce(jsonb_object_agg(ledger.fact_name(namespace, data), ledger.shown_text(namespace, data -> 'value')), '{}')
        FROM ledger.facts WHERE (stream, born, kind) = (workflow.stream, workflow.born, 'output')) AS outputs,
       done AS steps_done,
       total AS steps_total,
       (data ->> 'gone_at')::timestamptz AS deleted_at,
       data @> '{"gone": "lost"}' AS lost,
       data ? 'imported' AS imported,
       seq AS last_seq
FROM ledger.visible_workflows AS workflow;

-- One definition for a node as it is and as it was. The planner inlines it.
CREATE FUNCTION ledger.shown_node(namespace text, plan jsonb, status jsonb)
RETURNS TABLE (name text, display_name text, step text, template text, parent_id text, role text, depends_on text[],
               message text, waiting_for text, pod_name text, host text, exit_code integer, inputs jsonb,
               outputs jsonb, result text, run integer, superseded boolean, daemon boolean, memo_hit boolean)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT ledger.shown_text(namespace, plan -> 'name'),
           ledger.shown_text(namespace, plan -> 'display_name'),
           ledger.shown_text(namespace, plan -> 'call'),
           ledger.shown_text(namespace, plan #> '{template,name}'),
           plan ->> 'parent',
           coalesce(plan ->> 'role', 'member'),
           ARRAY(SELECT jsonb_array_elements_text(plan -> 'after')),
           ledger.shown_text(namespace, status -> 'message'),
           status #>> '{wait,kind}',
           status #>> '{pod,name}',
           status #>> '{pod,host}',
           coalesce(status #>> '{outputs,exit_code}', status #>> '{pod,end,exit_code}')::integer,
           ledger.shown_json(namespace, coalesce(plan -> 'inputs', '{}')),
           ledger.shown_json(namespace, coalesce(status #> '{outputs,parameters}', '{}')),
           ledger.shown_text(namespace, status #> '{outputs,result}'),
           coalesce((status ->> 'run')::integer, 1),
           status ? 'superseded',
           status ? 'daemoned' OR status @> '{"pod": {"daemon": true}}',
           status @> '{"memo": {"hit": true}}';
END;

CREATE VIEW history.nodes AS
SELECT node.stream AS workflow_uid, node.namespace, node.workflow_name, node.id, node.type, node.phase,
       node.started_at, node.finished_at, ledger.seconds(node.started_at, node.finished_at) AS duration_seconds,
       node.seq, shown.*
FROM ledger.visible_nodes AS node, ledger.shown_node(node.namespace, node.plan, node.status) AS shown;

CREATE VIEW history.attempts AS
SELECT stream AS workflow_uid, namespace, workflow_name,
       split_part(workflow_template, '/', 2) AS workflow_template,
       workflow_labels,
       run, superseded,
       id AS node_id,
       ledger.shown_text(namespace, plan -> 'name') AS name,
       plan ->> 'call' AS step,
       template,
       CASE WHEN plan ->> 'role' = 'attempt' THEN (plan ->> 'index')::integer + 1 ELSE 1 END AS attempt,
       CASE WHEN plan ->> 'role' = 'attempt' THEN plan ->> 'parent' END AS retry_node_id,
       phase,
       ledger.shown_text(namespace, status -> 'message') AS message,
       status #>> '{pod,name}' AS pod_name,
       status #>> '{pod,host}' AS host,
       ledger.shown_text(namespace, status #> '{pod,image}') AS image,
       'sha256:' || nullif(split_part(status #>> '{pod,start,image_id}', 'sha256:', 2), '') AS image_digest,
       (status #>> '{pod,end,exit_code}')::integer AS exit_code,
       ledger.shown_text(namespace, status #> '{pod,end,reason}') AS reason,
       ledger.shown_text(namespace, status #> '{pod,end,disruption}') AS disruption,
       ledger.quantity(status #>> '{pod,requests,cpu}') AS cpu_requested,
       ledger.quantity(status #>> '{pod,requests,memory}') AS memory_requested,
       ledger.shown_json(namespace, coalesce(status #> '{pod,requests}', '{}')) AS requests,
       started_at, pod.pod_created_at, pod.running_at, pod.ended_at, finished_at,
       ledger.seconds(started_at, coalesce(pod.pod_created_at, finished_at)) AS queued_seconds,
       ledger.seconds(pod.pod_created_at, coalesce(pod.running_at, pod.ended_at)) AS pending_seconds,
       ledger.seconds(pod.running_at, pod.ended_at) AS running_seconds
FROM ledger.visible_nodes,
     LATERAL (SELECT (status #>> '{pod,created_at}')::timestamptz AS pod_created_at,
                     (status #>> '{pod,start,at}')::timestamptz AS running_at,
                     (status #>> '{pod,end,at}')::timestamptz AS ended_at) AS pod
-- One that succeeded with no pod took its result from a cache or from an earlier workflow.
WHERE type IN ('Pod', 'HTTP') AND (phase <> 'Succeeded' OR status ? 'pod');

CREATE VIEW history.events AS
SELECT stream AS workflow_uid, namespace, workflow_name, seq, at, type, node AS node_id, actor,
       actor = 'controller' OR starts_with(actor, 'login:') OR starts_with(actor, 'user:') AS verified,
       cause,
       ledger.shown_json(namespace, data) AS data
FROM ledger.visible_events;

CREATE VIEW history.waits AS
SELECT workflow.stream AS workflow_uid, workflow.namespace, workflow.name AS workflow_name, wait.*
FROM ledger.visible_workflows AS workflow, LATERAL (
    WITH unsettled AS (
        SELECT id, seq, plan, status, started_at FROM ledger.nodes
        WHERE (stream, born) = (workflow.stream, workflow.born) AND NOT superseded
          AND (finished_at IS NULL OR (plan ? 'hooked' AND NOT status ? 'hooks_finished'))
    ), facets AS (  -- grouped rather than joined, which is linear however wrong the planner's estimates are
        SELECT id, seq, plan, status, started_at AS at, NULL AS child FROM unsettled
        UNION ALL
        SELECT plan ->> 'parent', seq, NULL, NULL, NULL, id FROM unsettled
        -- A container is a part of its pod's work, and only its own Retry node waits for a daemon that is ready.
        WHERE plan ->> 'type' <> 'Container' AND (NOT status ? 'daemoned' OR plan ->> 'role' = 'attempt')
        UNION ALL
        SELECT node, seq, NULL, NULL, at, NULL FROM ledger.events
        WHERE (stream, born) = (workflow.stream, workflow.born)
          AND type IN ('NodeWaiting', 'NodeScheduled', 'PodCreated', 'PodStarted', 'PodEnded', 'LocksAcquired',
                       'GatePassed', 'ContainerStarted')
    ), node AS (
        SELECT id, max(at) AS since,
               (array_agg(plan) FILTER (WHERE plan IS NOT NULL))[1] AS plan,
               (array_agg(status) FILTER (WHERE plan IS NOT NULL))[1] AS status,
               array_agg(child ORDER BY seq) FILTER (WHERE child IS NOT NULL) AS children
        FROM facets GROUP BY id
    )
    SELECT id AS node_id,
           ledger.shown_text(workflow.namespace, plan -> 'name') AS node_name,
           coalesce(status #>> '{wait,kind}', CASE
               WHEN plan ->> 'type' = 'Container' THEN 'pod'
               WHEN children IS NOT NULL OR NOT status ? 'pod' THEN 'nodes'
               WHEN status #>> '{pod,end,disruption}' = 'Vanished' THEN 'lost'
               WHEN NOT status -> 'pod' ? 'uid' THEN 'creating'
               ELSE 'pod'
           END) AS kind,
           ledger.shown_text(workflow.namespace, status #> '{wait,message}') AS message,
           coalesce(children, '{}') AS waiting_on,
           since,
           (status #>> '{wait,until}')::timestamptz AS until
    FROM node
    WHERE plan IS NOT NULL
    UNION ALL
    SELECT NULL, NULL, kind, ledger.shown_text(workflow.namespace, message), '{}',
           (SELECT max(at) FROM ledger.milestones
            WHERE (stream, born) = (workflow.stream, workflow.born) AND (seq = 1 OR type = ANY (began_with))),
           NULL
    FROM (
        SELECT *
        FROM (VALUES
            (1, workflow.data ? 'held', 'held', workflow.data -> 'held', '{WorkflowHeld}'::text[]),
            (2, workflow.data ? 'rerun', 'retry', '"the last run is being cleared away"', '{RetryRequested}'),
            (3, workflow.data ? 'wait', workflow.data #>> '{wait,kind}', workflow.data #> '{wait,message}', '{WorkflowWaiting}'),
            (4, workflow.data #> '{controls,suspend}' = 'true', 'suspended', NULL, '{ControlsChanged,WorkflowRetried}'),
            (5, workflow.data @? '$.belongings.*.manifest', 'belonging', NULL, '{BelongingPlanned}'),
            (6, workflow.started_at IS NULL, 'start', NULL, '{WorkflowRetried,LocksAcquired}')
        ) AS reason (rank, applies, kind, message, began_with)
        WHERE applies AND (workflow.finished_at IS NULL OR kind = 'retry')
        ORDER BY rank LIMIT 1
    ) AS foremost
    UNION ALL
    SELECT NULL, NULL, 'lost', 'its Workflow object is missing: see `tally recover`', '{}', lost_at,
           lost_at + interval '24 hours'
    FROM CAST(workflow.data ->> 'gone_at' AS timestamptz) AS lost_at
    WHERE workflow.data ->> 'gone' = 'lost' AND NOT workflow.data ? 'given_up' AND workflow.finished_at IS NULL
) AS wait
WHERE workflow.finished_at IS NULL OR workflow.live;

CREATE VIEW history.forgotten AS
SELECT stream AS uid, namespace, name, phase, created_at, forgotten_at, actor,
       ledger.shown_text(namespace, to_jsonb(reason)) AS reason
FROM ledger.visible_tombstones;
