-- name: settle
-- Every append holds its lease row FOR SHARE, so this returns once none is in flight.
SELECT FROM ledger.leases WHERE shard = $1 FOR UPDATE;

-- name: existing
SELECT stream::text FROM ledger.workflows WHERE stream = ANY ($1::uuid[]) AND born = ANY ($2::date[]);

-- name: live
SELECT stream::text, born, shard, namespace, data::text
FROM ledger.workflows
WHERE live AND shard = ANY ($1::smallint[])
ORDER BY created_at;

-- name: queued
SELECT stream::text, shard, namespace, name, data #>> '{object,uid}' AS uid,
       data #>> '{object,resource_version}' AS resource_version
FROM ledger.workflows
WHERE NOT live AND finished_at IS NULL AND shard = ANY ($1::smallint[]);

-- name: awaits_deletions
SELECT EXISTS (
    SELECT FROM ledger.workflows
    WHERE finalized AND shard = ANY ($1::smallint[])
);

-- name: bounce
UPDATE ledger.mailbox SET answered_at = clock_timestamp(), refusal = 'the controller knows no such workflow'
WHERE id = ANY ($1::bigint[]) AND answered_at IS NULL
  AND NOT EXISTS (SELECT FROM ledger.workflows WHERE stream = mailbox.stream);

-- name: due
SELECT stream::text, shard
FROM ledger.workflows
WHERE NOT live AND wake_at <= $2 AND shard = ANY ($1::smallint[])
ORDER BY wake_at
LIMIT 500;

-- name: mail
SELECT id, stream::text, shard, actor, command
FROM ledger.mailbox
WHERE answered_at IS NULL AND shard = ANY ($1::smallint[]) AND stream <> ALL ($2::uuid[])
ORDER BY id
LIMIT 500;

-- name: cursors
SELECT shard, position FROM ledger.cursors WHERE resource = $1;

-- name: save_cursor
WITH owned AS (
    SELECT shard FROM ledger.leases
    WHERE (shard, epoch) IN (SELECT * FROM unnest($3::smallint[], $4::bigint[]))
    ORDER BY shard
    FOR SHARE
)
INSERT INTO ledger.cursors (resource, shard, position)
SELECT $1, shard, $2 FROM owned
ON CONFLICT (resource, shard) DO UPDATE SET position = excluded.position;
