-- name: limit
SELECT size FROM ledger.semaphores WHERE lock = $1;

-- name: set
INSERT INTO ledger.semaphores (lock, size) VALUES ($1, $2) ON CONFLICT (lock) DO UPDATE SET size = excluded.size;

-- name: create
INSERT INTO ledger.semaphores (lock, size) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING size;

-- name: update
UPDATE ledger.semaphores SET size = $2 WHERE lock = $1 RETURNING size;

-- name: delete
DELETE FROM ledger.semaphores WHERE lock = $1 RETURNING size;
