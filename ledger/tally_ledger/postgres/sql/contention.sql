-- name: now
SELECT to_jsonb(entry)::text FROM history.lock_queue AS entry
WHERE $1::text IS NULL OR $1 IN (namespace, split_part(lock, '/', 1))
ORDER BY lock, state, place;

-- name: then
SELECT to_jsonb(entry)::text FROM history.lock_queue_at($2) AS entry
WHERE $1::text IS NULL OR $1 IN (namespace, split_part(lock, '/', 1))
ORDER BY lock, state, place;

-- name: sizes
SELECT lock, size FROM history.locks WHERE size IS NOT NULL;

-- name: obstacles
-- For admission, the places may all be taken by other namespaces, so its own holders only come first.
SELECT jsonb_build_object(
    'lock', mine.lock,
    'size', CASE WHEN split_part(mine.lock, '/', 2) IN ('Mutex', 'DatabaseMutex') THEN 1 ELSE coalesce(
        (SELECT size FROM ledger.semaphores WHERE lock = mine.lock),
        (SELECT size FROM ledger.lock_notes WHERE lock = mine.lock)
    ) END,
    'held', (SELECT count(*) FROM ledger.claims WHERE lock = mine.lock AND granted),
    'ahead', (
        SELECT count(*) FROM ledger.claims
        WHERE lock = mine.lock AND NOT granted AND (-priority, since, number) < (-mine.priority, mine.since, mine.number)
    ),
    'holders', ARRAY(
        SELECT jsonb_build_object('stream', stream, 'holder', holder) FROM ledger.claims
        WHERE granted AND (lock = mine.lock OR (holder = '#admission' AND mine.holder = '#admission'))
        ORDER BY lock <> mine.lock, number LIMIT $3
    ),
    'first', (
        SELECT jsonb_build_object('stream', stream, 'holder', holder) FROM ledger.claims
        WHERE lock = mine.lock AND NOT granted ORDER BY priority DESC, since, number LIMIT 1
    )
)::text
FROM ledger.claims AS mine
WHERE stream = $1 AND ticket = $2 AND NOT granted
ORDER BY lock;
