-- name: load
SELECT state::text FROM ledger.crons WHERE (namespace, name) = ($1, $2);

-- name: commit
SELECT ledger.commit_ticks($1, $2, $3, $4, $5::text::jsonb, $6::text::jsonb);

-- name: retire
SELECT ledger.retire_cron($1, $2, $3, $4, $5);

-- name: known
SELECT namespace, name FROM ledger.crons WHERE shard = ANY ($1::smallint[]);

-- name: queue
SELECT extract(epoch FROM scheduled_at)::bigint AS at, outcome, source, at_once,
       (SELECT extract(epoch FROM max(earlier.scheduled_at))::bigint FROM ledger.ticks AS earlier
        WHERE (earlier.namespace, earlier.name) = ($1, $2) AND earlier.scheduled_at < tick.scheduled_at
          AND earlier.outcome IN ('ran', 'starting')) AS previous
FROM ledger.ticks AS tick
WHERE (namespace, name, cron_uid, outcome) = ($1, $2, $3, 'queued')
ORDER BY scheduled_at
LIMIT $4;

-- name: sightings
SELECT name, data #>> '{object,uid}' AS uid, phase = 'Succeeded' AS succeeded, data ? 'gone' AS gone,
       CASE WHEN data #>> '{published,phase}' = phase OR data ? 'imported' OR (data ->> 'gone_at')::timestamptz > finished_at
            THEN finished_at END AS finished_at
FROM ledger.workflows
WHERE namespace = $1 AND (name = ANY ($3::text[]) OR (
    finished_at IS NULL AND labels ? 'workflows.argoproj.io/cron-workflow'
    AND labels ->> 'workflows.argoproj.io/cron-workflow' = $2
))
ORDER BY created_at;

-- name: unfinished
SELECT namespace, labels ->> 'workflows.argoproj.io/cron-workflow' AS cron, array_agg(name) AS names
FROM ledger.workflows
WHERE finished_at IS NULL AND labels ? 'workflows.argoproj.io/cron-workflow' AND NOT data ? 'gone'
GROUP BY 1, 2;

-- name: queued
SELECT namespace, name, count(*) FROM ledger.ticks WHERE outcome = 'queued' GROUP BY 1, 2;

-- name: backfill
SELECT ledger.queue_ticks($1, $2, $3, $4, $5);

-- name: cancel
SELECT ledger.cancel_ticks($1, $2, $3, $4);

-- name: outcomes
SELECT extract(epoch FROM scheduled_at)::bigint, outcome
FROM ledger.ticks
WHERE (namespace, name) = ($1, $2) AND scheduled_at BETWEEN to_timestamp($3::bigint) AND to_timestamp($4::bigint);

-- name: recent
SELECT scheduled_at, outcome, reason, source, actor, recorded_at, workflow_name, workflow_uid::text,
       (SELECT phase FROM history.workflows WHERE uid = workflow_uid) AS phase
FROM (
    SELECT * FROM history.cron_ticks
    WHERE (namespace, cron_workflow) = ($1, $2)
    ORDER BY scheduled_at DESC
    LIMIT $3
) AS tick
ORDER BY scheduled_at DESC;

-- name: prune
WITH pruned AS (
    DELETE FROM ledger.ticks
    WHERE (namespace, name, scheduled_at) IN (
        SELECT namespace, name, scheduled_at FROM ledger.ticks
        WHERE recorded_at < $1 AND outcome NOT IN ('queued', 'starting')
        LIMIT $2
        FOR UPDATE SKIP LOCKED
    )
    RETURNING true
)
SELECT count(*) FROM pruned;
