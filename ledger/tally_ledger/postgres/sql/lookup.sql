-- Creation times are in whole seconds, so among equals the one that started last counts as the newer.
-- Given a time, the runs of a name that were created after it come last.

-- name: named
SELECT stream::text FROM ledger.workflows
WHERE namespace = $1 AND name = $2
ORDER BY created_at > $3::timestamptz, created_at DESC, started_at DESC
LIMIT 1;

-- name: latest
SELECT stream::text FROM ledger.workflows
WHERE namespace = $1
ORDER BY created_at DESC, started_at DESC
LIMIT 1;

-- name: identified
(SELECT stream::text FROM ledger.workflows WHERE stream = $1::text::uuid)
UNION ALL
(SELECT stream::text FROM ledger.workflows WHERE later_uid = $1::text)
LIMIT 1;

-- name: namespaces
SELECT DISTINCT namespace FROM ledger.workflows WHERE name = $1 ORDER BY namespace LIMIT 5;

-- name: every_namespace
-- One step through the index for each namespace, where DISTINCT would read every row.
WITH RECURSIVE found (namespace) AS (
    SELECT min(namespace) FROM ledger.workflows
    UNION ALL
    SELECT (SELECT min(namespace) FROM ledger.workflows WHERE namespace > found.namespace)
    FROM found WHERE found.namespace IS NOT NULL
)
SELECT namespace FROM found WHERE namespace IS NOT NULL;

-- name: page
-- Statements are planned for their arguments, so the conditions on a NULL fall away before an index is chosen.
-- A single namespace has an argument of its own, since an index gives no order for `= ANY`.
SELECT stream::text, namespace, done, total, data::text
FROM ledger.workflows
WHERE ($1::text IS NULL OR namespace = $1)
  AND ($2::text[] IS NULL OR namespace = ANY ($2))
  AND ($3::text IS NULL OR namespace <> $3)
  AND ($4::text IS NULL OR name = $4)
  AND ($5::text IS NULL OR name <> $5)
  AND ($6::text IS NULL OR name LIKE $6)
  AND ($7::text IS NULL OR name LIKE $7)
  AND ($8::text[] IS NULL OR phase = ANY ($8))
  AND ($9::jsonb IS NULL OR labels @> $9)
  AND ($10::text[] IS NULL OR labels ?& $10)
  AND ($11::text IS NULL OR labels @@ $11::text::jsonpath)
  AND ($12::timestamptz IS NULL OR (created_at >= $12 AND born >= ($12 AT TIME ZONE 'UTC')::date))
  AND ($13::timestamptz IS NULL OR started_at >= $13)
  AND ($14::timestamptz IS NULL OR started_at <= $14)
  AND ($15::timestamptz IS NULL OR finished_at <= $15)
  AND ($16::timestamptz IS NULL OR (created_at <= $16 AND (created_at, stream) < ($16, $17::uuid)))
ORDER BY created_at DESC, stream DESC
LIMIT $18 OFFSET $19;

-- name: heads
SELECT stream::text, namespace, done, total, data::text FROM ledger.workflows WHERE stream = ANY ($1::uuid[]);

-- name: states
SELECT stream::text, born, shard, namespace, data::text FROM ledger.workflows WHERE stream = ANY ($1::uuid[]);

-- name: headlines
SELECT stream::text, data::text FROM ledger.facts
WHERE stream = ANY ($1::uuid[]) AND born = ANY ($2::date[])
  AND kind IN ('manifest', 'spec', 'stored-spec', 'annotation', 'output', 'artifact');

-- name: astir
SELECT stream::text, namespace, name, seq, live FROM ledger.workflows
WHERE (live OR rested >= $2) AND ($1::text[] IS NULL OR namespace = ANY ($1));

-- name: labels
SELECT DISTINCT label.key, label.value
FROM (
    SELECT labels FROM ledger.workflows
    WHERE finished_at IS NOT NULL AND ($1::text[] IS NULL OR namespace = ANY ($1)) AND ($2::text IS NULL OR labels ? $2)
    ORDER BY created_at DESC
    LIMIT $3
) AS newest, jsonb_each_text(labels) AS label
WHERE $2 IS NULL OR label.key = $2
ORDER BY 1, 2;

-- name: served
SELECT EXISTS (SELECT FROM ledger.replicas WHERE expires_at > clock_timestamp());
