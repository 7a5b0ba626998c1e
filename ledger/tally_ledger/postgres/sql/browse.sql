-- $1 is the workflow's stream and, where a statement reads `ledger`, $2 is the day of its partitions.

-- name: records
SELECT stream::text, seq, at, actor, cause, type, data::text
FROM ledger.events
WHERE (stream, born) = ($1, $2) AND seq > $3 AND seq <= $4
  AND ($5::timestamptz IS NULL OR at <= $5) AND ($6::text IS NULL OR node = $6)
ORDER BY seq
LIMIT $7;

-- name: node
SELECT stream::text, (status || jsonb_build_object('plan', plan))::text AS data
FROM ledger.nodes
WHERE (stream, born, id) = ($1, $2, $3) AND NOT superseded;

-- name: pod_nodes
-- Only one arm runs: all nodes at first, and later the few that have changed since event $3.
SELECT stream::text, (status || jsonb_build_object('plan', plan))::text AS data
FROM (
    SELECT * FROM ledger.nodes WHERE (stream, born) = ($1, $2) AND $3::integer = 0
    UNION ALL
    SELECT * FROM ledger.nodes WHERE (stream, born) = ($1, $2) AND $3 > 0 AND id = ANY (ARRAY(
        SELECT id FROM ledger.node_versions WHERE (stream, born) = ($1, $2) AND seq > $3
    ))
) AS node
WHERE NOT superseded AND seq > $5 AND status #>> '{pod,name}' IS NOT NULL AND $4::text IN ('', status #>> '{pod,name}')
ORDER BY seq
LIMIT $6;

-- name: names
SELECT id, ledger.shown_text($3, plan -> 'display_name')
FROM ledger.nodes
WHERE (stream, born) = ($1, $2) AND id = ANY ($4::text[]);

-- name: started
SELECT coalesce(json_agg(json_strip_nulls(json_build_object(
           'id', id, 'seq', seq, 'type', type, 'template', template, 'parent', plan -> 'parent', 'role', plan -> 'role',
           'index', plan -> 'index', 'after', plan -> 'after', 'call', ledger.shown_text($3, plan -> 'call'),
           'display_name', left(ledger.shown_text($3, plan -> 'display_name'), 200)
       )) ORDER BY seq), '[]')::text
FROM ledger.nodes
WHERE (stream, born) = ($1, $2) AND seq > $4 AND seq <= $5;

-- name: changes
-- Most versions change only the pod, and are left out.
SELECT coalesce(json_agg(json_strip_nulls(json_build_object(
           'id', id, 'seq', seq, 'at', at, 'phase', phase, 'wait', wait, 'superseded', superseded,
           'message', left(ledger.shown_text($3, message), 200)
       )) ORDER BY seq), '[]')::text
FROM (
    SELECT *, (phase, wait, superseded) IS DISTINCT FROM (lag(phase) OVER node, lag(wait) OVER node, lag(superseded) OVER node) AS changed
    FROM (
        SELECT id, seq, at, status ->> 'phase' AS phase, status #>> '{wait,kind}' AS wait,
               status -> 'superseded' AS superseded, status -> 'message' AS message
        FROM ledger.node_versions
        WHERE (stream, born) = ($1, $2) AND seq > $4 AND seq <= $5
    ) AS version
    WINDOW node AS (PARTITION BY id ORDER BY seq)
) AS version
WHERE changed;

-- name: kin
WITH subject AS (
    SELECT CASE WHEN plan ->> 'role' = 'attempt' THEN plan ->> 'parent' ELSE id END AS id
    FROM ledger.nodes WHERE (stream, born, id) = ($1, $2, $3)
    LIMIT 1
), version AS (
    SELECT DISTINCT ON (started) (status ->> 'seq')::integer AS started, id, status
    FROM ledger.node_versions
    WHERE (stream, born) = ($1, $2) AND seq <= $4 AND id = ANY ($3::text || ARRAY(
        SELECT id FROM ledger.nodes
        WHERE (stream, born) = ($1, $2) AND plan ->> 'role' = 'attempt' AND plan ->> 'parent' = (SELECT id FROM subject)
    ))
    ORDER BY started, seq DESC
)
SELECT $1::uuid::text AS stream, (status || jsonb_build_object('plan', (
           SELECT plan FROM ledger.nodes WHERE (stream, born, id, seq) = ($1, $2, version.id, version.started)
       )))::text AS data
FROM version
ORDER BY started;

-- name: last_failures
-- The same for several workflows at once.
SELECT wanted.stream::text, left(concat_ws(': ', ledger.shown_text(namespace, plan -> 'display_name'),
                                           ledger.shown_text(namespace, status -> 'message')), 300)
FROM unnest($1::uuid[], $2::date[], $3::text[]) AS wanted (stream, born, namespace), LATERAL (
    SELECT plan, status FROM ledger.nodes
    WHERE (stream, born) = (wanted.stream, wanted.born) AND phase IN ('Failed', 'Error') AND NOT superseded
      AND type IN ('Pod', 'HTTP', 'Suspend', 'Skipped')
    ORDER BY finished_at DESC, seq DESC
    LIMIT 1
) AS failure;

-- name: particulars
SELECT json_build_object('creator', creator, 'entrypoint', entrypoint, 'annotations', annotations,
                         'parameters', parameters, 'outputs', outputs)::text
FROM history.workflows WHERE uid = $1;

-- name: critical_path
SELECT coalesce(json_agg(step ORDER BY place), '[]')::text FROM history.critical_path($1) AS step;

-- name: attempts
SELECT coalesce(json_agg(page), '[]')::text
FROM (
    SELECT * FROM history.attempts WHERE workflow_uid = $1 ORDER BY started_at, node_id LIMIT $2 OFFSET $3
) AS page;
