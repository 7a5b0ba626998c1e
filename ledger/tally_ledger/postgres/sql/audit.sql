-- name: streams
-- Those with events, and those with rows alone.
SELECT stream::text
FROM (
    (SELECT stream FROM ledger.events WHERE seq = 1 AND ($1::uuid IS NULL OR stream > $1) ORDER BY stream LIMIT $2)
    UNION
    (SELECT stream FROM ledger.workflows WHERE $1::uuid IS NULL OR stream > $1 ORDER BY stream LIMIT $2)
) AS known
ORDER BY known.stream
LIMIT $2;

-- name: derived_difference
-- What a loaded state does not show: the columns that select workflows, superseded nodes, and past versions.
WITH folded AS (
    SELECT * FROM jsonb_to_record($1::text::jsonb) AS document (
        stream uuid, born date, live boolean, wake_at timestamptz, done integer, total integer, versions jsonb
    )
), version AS (
    SELECT version.id, version.seq, version.status - 'plan' AS status, version.plan
    FROM folded, jsonb_to_recordset(folded.versions) AS version (id text, seq integer, status jsonb, plan jsonb)
), expected AS (
    SELECT id, seq, status FROM version
), stored AS (
    SELECT id, seq, status FROM ledger.node_versions JOIN folded USING (stream, born)
), expected_superseded AS (
    SELECT id, (status ->> 'seq')::integer AS seq, plan, status FROM version WHERE status ? 'superseded'
), stored_superseded AS (
    SELECT id, seq, plan, status FROM ledger.nodes JOIN folded USING (stream, born) WHERE superseded
)
SELECT CASE
    WHEN (workflow.live, workflow.wake_at, workflow.done, workflow.total, workflow.phase)
        IS DISTINCT FROM (folded.live, folded.wake_at, folded.done, folded.total,
                          coalesce(workflow.data ->> 'phase', 'Pending'))
        THEN 'its workflow row differs from the log'
    WHEN EXISTS (
        SELECT FROM ledger.nodes AS node
        WHERE (node.stream, node.born) = (folded.stream, folded.born) AND node.phase <> node.status ->> 'phase'
    ) THEN 'the phase of one of its nodes differs from the log'
    WHEN EXISTS (
        (TABLE expected_superseded EXCEPT TABLE stored_superseded)
        UNION ALL (TABLE stored_superseded EXCEPT TABLE expected_superseded)
    ) THEN 'the nodes that a retry superseded differ from the log'
    WHEN EXISTS ((TABLE expected EXCEPT TABLE stored) UNION ALL (TABLE stored EXCEPT TABLE expected))
        THEN 'the past versions of its nodes differ from the log'
END
FROM folded JOIN ledger.workflows AS workflow USING (stream, born);

-- name: pause
SELECT FROM ledger.leases
WHERE shard = (SELECT (data ->> 'shard')::smallint FROM ledger.events WHERE stream = $1 AND seq = 1)
FOR UPDATE;

-- name: drop
WITH workflow AS (DELETE FROM ledger.workflows WHERE stream = $1),
     nodes AS (DELETE FROM ledger.nodes WHERE stream = $1),
     versions AS (DELETE FROM ledger.node_versions WHERE stream = $1)
DELETE FROM ledger.facts WHERE stream = $1;

-- name: write
SELECT ledger.write($1::text::jsonb, $2, $3, $4);
