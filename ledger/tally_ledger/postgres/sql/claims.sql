-- name: survey
WITH stirred AS (
    DELETE FROM ledger.stirred_locks
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM ledger.stirred_locks FOR UPDATE SKIP LOCKED))
    RETURNING lock
)
SELECT ledger.survey_locks($1::text[] || ARRAY(SELECT DISTINCT lock FROM stirred), $2, $3)::text;

-- name: rule
SELECT ledger.rule_on_claims($1, $2::text::jsonb, $3::text::jsonb);

-- name: backend
SELECT pg_backend_pid();
