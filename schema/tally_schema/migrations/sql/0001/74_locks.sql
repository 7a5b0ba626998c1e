-- Locks and admission in `history`. The past is read from the log, so it comes and goes with its workflows.

CREATE INDEX ON ledger.events (stream, (data ->> 'holder'), seq)
WHERE type IN ('LocksRequested', 'LocksAcquired', 'LocksReleased');

-- One row for each lock of each request. A holder's events come in the order requested, acquired, released.
CREATE VIEW ledger.visible_claims WITH (security_barrier) AS
SELECT request.stream, request.born, request.seq AS ticket, workflow.namespace, workflow.name AS workflow_name,
       workflow.created_at, workflow.finished_at, request.node, wanted.lock,
       coalesce((request.data ->> 'priority')::bigint, 0) AS priority, request.at AS requested_at,
       after.acquired_at, after.released_at
FROM ledger.workflows AS workflow
JOIN ledger.events AS request USING (stream, born),
LATERAL (SELECT DISTINCT jsonb_array_elements(request.data -> 'locks')) AS wanted (lock),
LATERAL (
    SELECT CASE WHEN (array_agg(type ORDER BY seq))[1] = 'LocksAcquired' THEN min(at) END AS acquired_at,
           min(at) FILTER (WHERE type = 'LocksReleased') AS released_at
    FROM (
        SELECT seq, type, at FROM ledger.events
        WHERE (stream, born) = (request.stream, request.born) AND data ->> 'holder' = request.data ->> 'holder'
          AND type IN ('LocksRequested', 'LocksAcquired', 'LocksReleased') AND seq > request.seq
        ORDER BY seq LIMIT 2
    ) AS following
) AS after
WHERE request.type = 'LocksRequested'
  AND coalesce(workflow.namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);

CREATE VIEW history.claims AS
SELECT stream AS workflow_uid, namespace, workflow_name, ticket AS seq, node AS node_id,
       (SELECT ledger.shown_text(claim.namespace, plan -> 'display_name') FROM ledger.nodes
        WHERE (stream, id, born) = (claim.stream, claim.node, claim.born) LIMIT 1) AS display_name,
       ledger.shown_text(namespace, lock) AS lock, priority, requested_at, acquired_at, released_at,
       ledger.seconds(requested_at, coalesce(acquired_at, released_at)) AS wait_seconds,
       ledger.seconds(acquired_at, released_at) AS hold_seconds
FROM ledger.visible_claims AS claim;

CREATE VIEW history.lock_queue WITH (security_barrier) AS
SELECT ledger.shown_text(workflow.namespace, to_jsonb(claim.lock)) AS lock,
       CASE WHEN claim.granted THEN 'held' ELSE 'waiting' END AS state,
       row_number() OVER (PARTITION BY claim.lock, claim.granted
                          ORDER BY claim.priority DESC, claim.since, claim.number) AS place,
       claim.stream AS workflow_uid, workflow.namespace, workflow.name AS workflow_name, request.node AS node_id,
       (SELECT ledger.shown_text(workflow.namespace, plan -> 'display_name') FROM ledger.nodes
        WHERE (stream, id, born) = (claim.stream, claim.holder, claim.born) LIMIT 1) AS display_name,
       claim.priority, request.at AS requested_at,
       (SELECT min(at) FROM ledger.events
        WHERE claim.granted AND (stream, born) = (claim.stream, claim.born) AND data ->> 'holder' = claim.holder
          AND type = 'LocksAcquired' AND seq > claim.ticket) AS acquired_at
FROM ledger.claims AS claim,
LATERAL (SELECT namespace, name FROM ledger.workflows WHERE (stream, born) = (claim.stream, claim.born) LIMIT 1) AS workflow,
LATERAL (SELECT node, at FROM ledger.events WHERE (stream, seq, born) = (claim.stream, claim.ticket, claim.born) LIMIT 1) AS request
WHERE coalesce(workflow.namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);

-- A workflow gives up its claims before it ends.
CREATE FUNCTION history.lock_queue_at(moment timestamptz) RETURNS SETOF history.lock_queue
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 100
BEGIN ATOMIC
    SELECT ledger.shown_text(namespace, lock), CASE WHEN held THEN 'held' ELSE 'waiting' END,
           row_number() OVER (PARTITION BY lock, held ORDER BY priority DESC, created_at, requested_at, ticket),
           stream, namespace, workflow_name, node,
           (SELECT ledger.shown_text(claim.namespace, plan -> 'display_name') FROM ledger.nodes
            WHERE (stream, id, born) = (claim.stream, claim.node, claim.born) LIMIT 1),
           priority, requested_at, CASE WHEN held THEN acquired_at END
    FROM ledger.visible_claims AS claim, LATERAL (SELECT coalesce(acquired_at <= moment, false)) AS stage (held)
    WHERE (finished_at IS NULL OR finished_at >= moment)
      AND requested_at <= moment AND (released_at IS NULL OR released_at > moment);
END;

CREATE VIEW history.locks WITH (security_barrier) AS
SELECT ledger.shown_text(namespace, to_jsonb(lock)) AS lock, namespace, kind,
       CASE WHEN kind IN ('Mutex', 'DatabaseMutex') THEN 1 ELSE coalesce(semaphore.size, note.size) END AS size,
       coalesce(counted.held, 0) AS held, coalesce(counted.waiting, 0) AS waiting
FROM (
    SELECT lock, count(*) FILTER (WHERE granted) AS held, count(*) FILTER (WHERE NOT granted) AS waiting
    FROM ledger.claims GROUP BY lock
) AS counted
FULL JOIN ledger.semaphores AS semaphore USING (lock)
LEFT JOIN ledger.lock_notes AS note USING (lock),
LATERAL (SELECT split_part(lock, '/', 1) COLLATE "default", split_part(lock, '/', 2)) AS named (namespace, kind)
WHERE coalesce(namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);

CALL ledger.describe('VIEW', 'locks', 'One row per lock that is held or awaited now, and per database semaphore.',
    'lock', 'NAMESPACE/KIND/NAME, or NAMESPACE/Admission for the queue of workflows that wait to start.',
    'namespace', 'The namespace that the lock belongs to.',
    'kind', 'Mutex, ConfigMap, Database, DatabaseMutex or Admission.',
    'size', 'Its limit. That of a ConfigMap or of namespaceParallelism is as read when someone last waited.',
    'held', 'How many hold it.',
    'waiting', 'How many wait for it.');

CALL ledger.describe('VIEW', 'lock_queue', 'Who holds and who awaits each lock now: one row per lock of each claim.',
    'lock', 'As in history.locks.',
    'state', 'held or waiting.',
    'place', 'From 1, in the queue''s order, among the rows of this lock and state that you may see.',
    'workflow_uid', 'The workflow that made the claim.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'node_id', 'The node that made the claim. NULL if it is the whole workflow''s.',
    'display_name', 'That node''s short name.',
    'priority', 'The workflow''s spec.priority. The higher goes first, and among equals the older workflow.',
    'requested_at', 'When it joined the queue.',
    'acquired_at', 'When the workflow took up the grant.');

CALL ledger.describe('VIEW', 'claims', 'Every request for a lock or for admission, past or present: one row per lock.',
    'workflow_uid', 'The workflow that made the claim.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'seq', 'The event that made the request. Locks that were claimed together share it.',
    'node_id', 'The node that made the claim. NULL if it is the whole workflow''s.',
    'display_name', 'That node''s short name.',
    'lock', 'As in history.locks.',
    'priority', 'The workflow''s spec.priority.',
    'requested_at', 'When it joined the queue.',
    'acquired_at', 'When the workflow took up the grant. NULL if it never did.',
    'released_at', 'When the lock was given back, or the request was withdrawn or denied.',
    'wait_seconds', 'From requested_at until it was acquired or withdrawn. NULL while it waits.',
    'hold_seconds', 'From acquired_at to released_at.');

COMMENT ON FUNCTION history.lock_queue_at IS 'history.lock_queue as it was at a moment.';
