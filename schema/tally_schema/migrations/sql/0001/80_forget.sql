-- Erases one finished workflow and leaves a tombstone. Only the schema's owner can.
--
-- Gives no row if there is no such workflow. `sharers` are up to 20 other workflows that hold one of its blobs,
-- which therefore stays. `artifacts` are up to 20 of those that it wrote and that were not deleted.
-- Raises object_in_use while the controller has work left for it.
CREATE FUNCTION ledger.forget(target uuid, reason text)
RETURNS TABLE (events integer, blobs_erased integer, blobs_kept integer, sharers text[], artifacts_kept integer,
               artifacts text[]) LANGUAGE plpgsql AS $$
DECLARE
    workflow ledger.workflows;
    hashes bytea[];
    kept bytea[];
    written text[];
BEGIN
    SELECT * INTO workflow FROM ledger.workflows WHERE stream = target FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    ELSIF ledger.work_left(workflow) IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = ledger.work_left(workflow);
    END IF;
    written := ARRAY(
        SELECT uri FROM history.artifacts WHERE workflow_uid = target AND access = 'wrote' AND uri IS NOT NULL
        GROUP BY uri HAVING NOT (array_agg(deleted ORDER BY finished_at DESC))[1] ORDER BY uri
    );
    -- The tombstone comes first: its trigger finds the workflow's stored spec by the rows that are about to go.
    INSERT INTO ledger.tombstones (stream, object_uid, namespace, name, phase, created_at, reason)
    VALUES (target, (workflow.data #>> '{object,uid}')::uuid,
            workflow.namespace, workflow.name, workflow.phase, workflow.created_at, reason);

    hashes := ARRAY(SELECT hash FROM ledger.blob_references WHERE (stream, born) = (target, workflow.born));
    PERFORM ledger.erase(workflow.born, ARRAY[target]);
    DELETE FROM ledger.mailbox WHERE stream = target AND answered_at IS NOT NULL;
    -- Its poster still waits for an answer.
    UPDATE ledger.mailbox SET answered_at = clock_timestamp(), refusal = 'the workflow was forgotten', command = ''
    WHERE stream = target;
    PERFORM ledger.settle_blobs(ARRAY(
        SELECT id FROM ledger.loose_blobs WHERE namespace = workflow.namespace AND hash = ANY (hashes)
        FOR UPDATE SKIP LOCKED
    ));

    kept := ARRAY(SELECT hash FROM ledger.blobs WHERE namespace = workflow.namespace AND hash = ANY (hashes));
    RETURN QUERY
    SELECT workflow.seq, cardinality(hashes) - cardinality(kept), cardinality(kept), ARRAY(
        SELECT other.name
        FROM (
            SELECT DISTINCT stream, born FROM ledger.blob_references
            WHERE namespace = workflow.namespace AND hash = ANY (kept)
            LIMIT 20
        ) AS sharer
        JOIN ledger.workflows AS other USING (stream, born)
        ORDER BY other.name
    ), cardinality(written), written[:20];
END $$;
