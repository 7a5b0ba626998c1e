-- name: memo
SELECT result FROM ledger.memos WHERE (namespace, cache, key) = ($1, $2, $3);

-- name: precedent
-- By its stream or by its name. Creation times are in whole seconds.
SELECT stream::text, born, shard, namespace, data::text
FROM (
    SELECT * FROM ledger.workflows WHERE namespace = $1 AND name = $2
    UNION ALL
    SELECT * FROM ledger.workflows
    WHERE namespace = $1 AND stream = CASE WHEN $2 ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN $2::uuid END
) AS candidate
ORDER BY created_at DESC, started_at DESC
LIMIT 1;

-- name: estimate
-- Seconds by what follows the workflow's name in a node's, and for the workflow itself under "".
SELECT (
    coalesce((
        SELECT jsonb_object_agg(substr(plan ->> 'name', length(workflow.name) + 1),
                                round(extract(epoch FROM finished_at - started_at)))
        FROM ledger.nodes
        WHERE workflow.total <= 50 AND (stream, born) = (workflow.stream, workflow.born)
          AND phase = 'Succeeded' AND NOT superseded AND starts_with(plan ->> 'name', workflow.name)
    ), '{}') || jsonb_build_object('', round(extract(epoch FROM finished_at - started_at)))
)::text
FROM (
    SELECT * FROM ledger.workflows
    WHERE namespace = $1 AND family = $2 AND phase = 'Succeeded' AND born > current_date - 35
    ORDER BY finished_at DESC
    LIMIT 1
) AS workflow;
