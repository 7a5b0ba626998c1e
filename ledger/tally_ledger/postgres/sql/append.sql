-- name: partition
SELECT ledger.add_partitions($1);

-- name: append
SELECT shard, epoch FROM ledger.append($1, $2, $3::text::jsonb, $4, $5, $6);
