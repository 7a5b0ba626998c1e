-- name: workflow
SELECT stream::text, born, shard, namespace, data::text FROM ledger.workflows WHERE stream = $1;

-- name: workflow_of_day
SELECT stream::text, born, shard, namespace, data::text FROM ledger.workflows WHERE stream = $1 AND born = $2;

-- name: nodes
SELECT stream::text, (status || jsonb_build_object('plan', plan))::text AS data
FROM ledger.nodes
WHERE stream = ANY ($1::uuid[]) AND born = ANY ($2::date[]) AND NOT superseded;

-- name: facts
SELECT stream::text, data::text FROM ledger.facts WHERE stream = ANY ($1::uuid[]) AND born = ANY ($2::date[]);

-- name: namespace
SELECT data ->> 'namespace' FROM ledger.events WHERE stream = $1 AND seq = 1;

-- name: events
SELECT stream::text, seq, at, actor, cause, type, data::text
FROM ledger.events
WHERE stream = $1 AND seq > $2 AND ($3::timestamptz IS NULL OR at <= $3)
ORDER BY seq;

-- name: blobs
SELECT encode(blob.hash, 'hex') AS hash, blob.body
FROM unnest($1::text[], $2::text[]) AS wanted (namespace, hash)
JOIN ledger.blobs AS blob ON (blob.namespace, blob.hash) = (wanted.namespace, decode(wanted.hash, 'hex'));
