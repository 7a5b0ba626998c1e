-- name: forget
SELECT events, blobs_erased, blobs_kept, sharers, artifacts_kept, artifacts FROM ledger.forget($1, $2);
