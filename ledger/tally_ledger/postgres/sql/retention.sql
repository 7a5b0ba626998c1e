-- name: missing_days
SELECT $1::date + ahead AS day FROM generate_series(0, $2) AS ahead
EXCEPT SELECT day FROM ledger.days
ORDER BY day;

-- name: add_day
SELECT ledger.add_partitions($1) FROM set_config('lock_timeout', '200ms', true);

-- name: days_before
SELECT day FROM ledger.days WHERE day < $1 ORDER BY day;

-- name: drop_day
SELECT ledger.drop_day($1, $2);

-- name: thin_day
SELECT ledger.thin_day($1, $2, $3);

-- name: sweep_blobs
SELECT ledger.sweep_blobs($1);

-- name: prune_mail
SELECT ledger.prune_mail($1, $2);
