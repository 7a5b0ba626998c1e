-- Each LATERAL subquery has a LIMIT, which keeps it an index probe into one partition.
-- `born = ANY (...)` repeats the join, so that the other days' partitions are not even planned for.

-- name: pending
SELECT stream::text, born, exported, head
FROM ledger.outbox
WHERE shard = ANY ($1::smallint[])
ORDER BY since
LIMIT $2;

-- name: backlog
SELECT coalesce(sum(head - exported), 0) AS events, min(since) AS since
FROM ledger.outbox
WHERE shard = ANY ($1::smallint[]);

-- name: whole
-- The last event of the runs that have finished, if any has.
SELECT born, CASE WHEN finished_at IS NOT NULL THEN seq ELSE (
    SELECT max(seq) - 1 FROM ledger.milestones WHERE (stream, born, type) = (workflow.stream, workflow.born, 'WorkflowRetried')
) END AS through
FROM ledger.workflows AS workflow WHERE stream = $1;

-- name: workflows
SELECT stretch.stream::text,
       (SELECT jsonb_agg(jsonb_build_array(seq, at, type, data) ORDER BY seq)::text
        FROM ledger.milestones
        WHERE (stream, born) = (stretch.stream, stretch.born) AND born = ANY ($2::date[]) AND seq <= stretch.through
       ) AS milestones,
       (SELECT (fact.data -> 'value')::text FROM ledger.facts AS fact
        WHERE (fact.stream, fact.born) = (stretch.stream, stretch.born) AND fact.born = ANY ($2::date[])
          AND fact.subject = sha256(convert_to('{"kind": "annotation", "name": "traceparent"}', 'UTF8'))
       ) AS traceparent,
       EXISTS (SELECT FROM ledger.milestones AS event
               WHERE (event.stream, event.born) = (stretch.stream, stretch.born) AND event.born = ANY ($2::date[])
                 AND event.seq > stretch.after AND event.seq <= stretch.through AND event.type = 'WorkflowFinished'
               OFFSET 0) AS ends,
       stretch.after
FROM unnest($1::uuid[], $2::date[], $3::integer[], $4::integer[]) AS stretch (stream, born, after, through);

-- name: settled
-- The nodes that settled in each stretch, as they then were. Without $5, their inputs and outputs are left out.
SELECT stretch.stream::text, jsonb_build_object(
    'seq', event.seq,
    'at', event.at,
    'node', CASE WHEN $5 THEN version.status || jsonb_build_object('plan', node.plan)
                 ELSE version.status - 'outputs' || jsonb_build_object('plan', node.plan - 'inputs') END,
    'waits', (
        SELECT coalesce(jsonb_agg(jsonb_build_object(
            'seq', wait.seq, 'at', wait.at, 'wait', past.status -> 'wait', 'phase', past.status -> 'phase',
            'pod', (past.status -> 'pod') - 'manifest' - 'transfers'
        ) ORDER BY wait.seq), '[]')
        FROM (SELECT seq, at FROM ledger.events
              WHERE (stream, born, node) = (stretch.stream, stretch.born, event.node) AND born = ANY ($2::date[])
                AND type IN ('NodeWaiting', 'LocksAcquired', 'GatePassed', 'ContainerStarted')
                AND seq > node.seq AND seq < event.seq
              ORDER BY seq LIMIT $6) AS wait,
             LATERAL (SELECT status FROM ledger.node_versions
                      WHERE (stream, born, seq) = (stretch.stream, stretch.born, wait.seq) AND born = ANY ($2::date[]) LIMIT 1) AS past
    )
)::text AS data
FROM unnest($1::uuid[], $2::date[], $3::integer[], $4::integer[]) AS stretch (stream, born, after, through),
     LATERAL (SELECT seq, at, type, node FROM ledger.events
              WHERE (stream, born) = (stretch.stream, stretch.born) AND born = ANY ($2::date[])
                AND seq > stretch.after AND seq <= stretch.through AND type IN ('NodeFinished', 'HooksFinished')
              LIMIT stretch.through - stretch.after) AS event,
     LATERAL (SELECT status FROM ledger.node_versions
              WHERE (stream, born, seq) = (stretch.stream, stretch.born, event.seq) AND born = ANY ($2::date[]) LIMIT 1) AS version,
     LATERAL (SELECT seq, plan FROM ledger.nodes
              WHERE (stream, born, id) = (stretch.stream, stretch.born, event.node) AND seq::text = version.status ->> 'seq'
                AND born = ANY ($2::date[]) LIMIT 1) AS node
WHERE (event.type = 'HooksFinished') = (node.plan ? 'hooked');

-- name: advance_free
-- Passes over the rows that an append has locked. Waiting for one while holding others could deadlock with it.
WITH free AS MATERIALIZED (
    SELECT stream FROM ledger.outbox WHERE stream = ANY ($1::uuid[]) FOR UPDATE SKIP LOCKED
)
UPDATE ledger.outbox
SET exported = greatest(exported, done.through),
    since = coalesce((SELECT at FROM ledger.events AS event
                      WHERE (event.stream, event.born, event.seq) = (outbox.stream, outbox.born, done.through + 1)), since)
FROM unnest($1::uuid[], $2::integer[]) AS done (stream, through) JOIN free USING (stream)
WHERE outbox.stream = done.stream
RETURNING outbox.stream::text;

-- name: advance_one
UPDATE ledger.outbox
SET exported = greatest(exported, $2),
    since = coalesce((SELECT at FROM ledger.events AS event
                      WHERE (event.stream, event.born, event.seq) = (outbox.stream, outbox.born, $2 + 1)), since)
WHERE stream = $1;

-- name: clear
DELETE FROM ledger.outbox
WHERE stream IN (
    SELECT stream FROM ledger.outbox WHERE stream = ANY ($1::uuid[]) AND exported >= head FOR UPDATE SKIP LOCKED
);
