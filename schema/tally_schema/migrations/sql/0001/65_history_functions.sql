-- The public, read-only API: its functions. Each starts from ledger.visible_workflows, so it shows a login
-- no more than the views do.

CREATE FUNCTION history.nodes_as_of(workflow_uid uuid, seq bigint) RETURNS SETOF history.nodes
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 100
BEGIN ATOMIC
    SELECT workflow.stream, workflow.namespace, workflow.name, node.id, node.type, past.status ->> 'phase',
           node.started_at, past.finished_at, ledger.seconds(node.started_at, past.finished_at), node.seq, shown.*
    FROM ledger.visible_workflows AS workflow,
         LATERAL (
             SELECT DISTINCT ON (started) (status ->> 'seq')::integer AS started, id, status,
                    (status ->> 'finished_at')::timestamptz AS finished_at
             FROM ledger.node_versions AS version
             WHERE (stream, born) = (workflow.stream, workflow.born) AND version.seq <= nodes_as_of.seq
             ORDER BY started, version.seq DESC
         ) AS past,
         LATERAL (
             SELECT * FROM ledger.nodes AS own
             WHERE (stream, id, own.seq, born) = (workflow.stream, past.id, past.started, workflow.born) LIMIT 1
         ) AS node,
         ledger.shown_node(workflow.namespace, node.plan, past.status) AS shown
    WHERE workflow.stream = nodes_as_of.workflow_uid
    ORDER BY node.seq;
END;

-- A stream's times never go back, so a moment is a place in it.
CREATE FUNCTION history.nodes_at(workflow_uid uuid, moment timestamptz) RETURNS SETOF history.nodes
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 100
BEGIN ATOMIC
    SELECT * FROM history.nodes_as_of(
        workflow_uid, (SELECT max(seq) FROM ledger.node_versions WHERE stream = workflow_uid AND at <= moment)
    );
END;

CREATE TYPE history.fleet_member AS (
    uid uuid, namespace text, name text, phase text, run integer, created_at timestamptz, started_at timestamptz,
    pods_pending integer, pods_running integer, pods_finished integer
);

CREATE FUNCTION history.fleet_at(moment timestamptz) RETURNS SETOF history.fleet_member
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 100
BEGIN ATOMIC
    SELECT workflow.stream, workflow.namespace, workflow.name,
           CASE WHEN course.latest = 'WorkflowStarted' THEN 'Running' ELSE 'Pending' END, course.run,
           workflow.created_at, CASE WHEN course.latest = 'WorkflowStarted' THEN course.at END, pods.*
    FROM (
        SELECT * FROM ledger.visible_workflows WHERE finished_at > moment
        UNION ALL
        SELECT * FROM ledger.visible_workflows WHERE finished_at IS NULL
    ) AS workflow, LATERAL (
        SELECT (array_agg(type ORDER BY seq DESC))[1] AS latest, max(at) AS at,
               1 + count(*) FILTER (WHERE type = 'WorkflowRetried')::integer AS run
        FROM ledger.milestones
        WHERE (stream, born) = (workflow.stream, workflow.born) AND at <= moment
          AND type IN ('WorkflowStarted', 'WorkflowFinished', 'WorkflowRetried')
    ) AS course, LATERAL (
        SELECT count(*) FILTER (WHERE phase = 'Pending')::integer,
               count(*) FILTER (WHERE phase = 'Running')::integer,
               count(*) FILTER (WHERE phase NOT IN ('Pending', 'Running'))::integer
        FROM (
            -- A node can outlast its pod: by a day, if the workflow is lost.
            SELECT DISTINCT ON (id) id, coalesce(status #>> '{pod,end,phase}', status ->> 'phase') AS phase,
                   status ? 'superseded' AS superseded
            FROM ledger.node_versions
            WHERE (stream, born) = (workflow.stream, workflow.born) AND at <= moment AND status ? 'pod'
            ORDER BY id, seq DESC
        ) AS pod
        WHERE NOT superseded
    ) AS pods
    WHERE workflow.created_at <= moment AND workflow.born <= (moment AT TIME ZONE 'UTC')::date
      AND course.latest IS DISTINCT FROM 'WorkflowFinished'
    ORDER BY workflow.created_at, workflow.stream;
END;

CREATE TYPE history.path_step AS (
    place integer, node_id text, name text, type text, template text, phase text, started_at timestamptz,
    finished_at timestamptz, duration_seconds double precision, gap_seconds double precision
);

-- Walks back from the root. A node ended when it did because of the last of its children to settle. It started
-- when it did because of the last of its dependencies to settle or, if it has none, the last sibling to settle
-- before it: the previous step group or attempt, or the one that made room under `parallelism`.
-- A link names a node by the event that settled it. The links are kept in jsonb objects, whose
-- look-ups stay fast in a loop of 100,000 items.
-- Only the latest run counts. What it kept of earlier ones is on the way only if its hooks ran again.
CREATE FUNCTION history.critical_path(workflow_uid uuid) RETURNS SETOF history.path_step
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 20
BEGIN ATOMIC
    WITH RECURSIVE workflow AS (
        SELECT stream, born, namespace, (
            SELECT coalesce(max(seq), 0) FROM ledger.milestones
            WHERE (stream, born, type) = (own.stream, own.born, 'WorkflowRetried')
        ) AS retried
        FROM ledger.visible_workflows AS own WHERE stream = workflow_uid
    ), settling AS MATERIALIZED (
        SELECT jsonb_object_agg(id, coalesce(ready, closed)) AS seq_by_id
        FROM (
            SELECT node AS id, min(seq) FILTER (WHERE type = 'DaemonReady') AS ready, max(seq) AS closed
            FROM ledger.events
            WHERE stream = workflow_uid AND born = (SELECT born FROM workflow) AND seq > (SELECT retried FROM workflow)
              AND type IN ('DaemonReady', 'NodeFinished', 'HooksFinished')
            GROUP BY node
        ) AS ends
    ), node AS MATERIALIZED (
        SELECT id, seq, coalesce(plan ->> 'parent', '') AS parent, plan -> 'after' AS after,
               -- One that has not settled comes after all that have, the oldest last.
               coalesce(((SELECT seq_by_id FROM settling) ->> id)::bigint, 4294967296 - seq) AS settled
        FROM ledger.nodes
        WHERE stream = workflow_uid AND born = (SELECT born FROM workflow)
          AND NOT superseded AND type NOT IN ('Container', 'ArtifactGC')
          AND (seq > (SELECT retried FROM workflow) OR (SELECT seq_by_id FROM settling) ? id
               OR (plan ? 'hooked' AND NOT status ? 'hooks_finished'))
    ), mark AS (
        SELECT id, after, starts,
               max(seq) FILTER (WHERE NOT starts) OVER (PARTITION BY parent ORDER BY seq) AS sibling_settled
        FROM (
            SELECT id, parent, after, seq, true AS starts FROM node
            UNION ALL
            SELECT id, parent, NULL, settled, false FROM node
        ) AS marks
    ), links AS MATERIALIZED (
        SELECT (SELECT jsonb_object_agg(settled, id) FROM node) AS id_by_settled,
               (SELECT jsonb_object_agg(parent, settled)
                FROM (SELECT parent, max(settled) AS settled FROM node GROUP BY parent) AS last) AS last_child,
               (SELECT jsonb_object_agg(id, coalesce(
                           (SELECT max(((SELECT seq_by_id FROM settling) ->> needed)::bigint)
                            FROM jsonb_array_elements_text(after) AS needed),
                           sibling_settled))
                FROM mark WHERE starts) AS predecessor
    ), path (id) AS (
        SELECT ''
        UNION
        SELECT (SELECT id_by_settled FROM links) ->> link.settled
        FROM path, LATERAL (VALUES ((SELECT last_child FROM links) ->> path.id),
                                   ((SELECT predecessor FROM links) ->> path.id)) AS link (settled)
        WHERE link.settled IS NOT NULL
    )
    SELECT (row_number() OVER walk)::integer, step.id, ledger.shown_text(workflow.namespace, step.plan -> 'name'),
           step.type, step.template, step.phase, step.started_at, step.ended_at,
           ledger.seconds(step.started_at, step.ended_at),
           ledger.seconds(lag(step.ended_at) OVER walk, step.started_at)
    FROM workflow, path, LATERAL (
        SELECT *, CASE WHEN NOT status ? 'daemoned' THEN finished_at ELSE (
            SELECT at FROM ledger.events
            WHERE (stream, born) = (workflow.stream, workflow.born)
              AND seq = ((SELECT seq_by_id FROM settling) ->> path.id)::integer
        ) END AS ended_at
        FROM ledger.nodes WHERE (stream, id, born) = (workflow.stream, path.id, workflow.born) AND NOT superseded LIMIT 1
    ) AS step
    WHERE step.type IN ('Pod', 'Suspend', 'HTTP', 'Plugin') AND step.seq > workflow.retried
    WINDOW walk AS (ORDER BY step.seq)
    ORDER BY step.seq;
END;
