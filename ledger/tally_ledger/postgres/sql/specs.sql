-- name: put
INSERT INTO ledger.specs (namespace, hash, body) VALUES ($1, sha256($2), $2)
ON CONFLICT (namespace, hash) DO UPDATE SET stored_at = DEFAULT
RETURNING encode(hash, 'hex');

-- name: get
SELECT body FROM ledger.specs WHERE namespace = $1 AND hash = decode($2, 'hex');

-- name: threshold
SELECT coalesce(max(bytes), 0) FROM ledger.spec_threshold;

-- name: announce
INSERT INTO ledger.spec_threshold (bytes) VALUES ($1)
ON CONFLICT (single) DO UPDATE SET bytes = excluded.bytes WHERE spec_threshold.bytes <> excluded.bytes;

-- name: defaults
SELECT coalesce(max(spec), '{}') FROM ledger.workflow_defaults;

-- name: announce_defaults
INSERT INTO ledger.workflow_defaults (spec) VALUES ($1)
ON CONFLICT (single) DO UPDATE SET spec = excluded.spec WHERE workflow_defaults.spec <> excluded.spec;

-- name: prune
WITH pruned AS (
    DELETE FROM ledger.specs
    WHERE (namespace, hash) IN (
        SELECT namespace, hash FROM ledger.specs AS spec
        WHERE stored_at < $1 AND NOT EXISTS (
            SELECT FROM ledger.spec_pointers AS pointer
            WHERE (pointer.namespace, pointer.digest) = (spec.namespace, encode(spec.hash, 'hex'))
        )
        LIMIT $2
        FOR UPDATE SKIP LOCKED
    )
    RETURNING 1
)
SELECT count(*) FROM pruned;
