-- name: renew
-- A replica that was buried comes back with no shards.
INSERT INTO ledger.replicas (id, name, scope, expires_at)
VALUES ($1, $2, $3, clock_timestamp() + $4)
ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at;

-- name: arrange
SELECT * FROM ledger.arrange_leases($1, $2);

-- name: release
UPDATE ledger.leases SET owner = NULL WHERE owner = $1 AND shard = ANY ($2::smallint[]);

-- name: leave
DELETE FROM ledger.replicas WHERE id = $1;
