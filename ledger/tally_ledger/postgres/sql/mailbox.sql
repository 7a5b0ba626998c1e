-- name: post
INSERT INTO ledger.mailbox (stream, shard, key, command)
VALUES ($1, $2, $3, $4)
ON CONFLICT (stream, key) DO UPDATE SET key = excluded.key
RETURNING id;

-- name: post_on_behalf
-- A statement of its own, since merely naming the column takes the right to vouch.
INSERT INTO ledger.mailbox (stream, shard, key, command, on_behalf_of)
VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (stream, key) DO UPDATE SET key = excluded.key
RETURNING id;

-- name: answer
SELECT refusal FROM ledger.mailbox WHERE id = $1 AND answered_at IS NOT NULL;

-- name: stream_of
SELECT stream::text FROM ledger.workflows
WHERE namespace = $1 AND name = $2 AND data #>> '{object,uid}' = $3;
