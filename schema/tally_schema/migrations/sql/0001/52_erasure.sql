-- Taking streams out of the ledger, whole or not at all. Retention and `forget` share this.

CREATE TABLE ledger.tombstones (
    stream uuid PRIMARY KEY,
    object_uid uuid NOT NULL,  -- not the stream's id, if the workflow was recovered
    namespace text NOT NULL,
    name text NOT NULL,
    phase text NOT NULL,
    created_at timestamptz NOT NULL,
    forgotten_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor text NOT NULL DEFAULT 'login:' || session_user,
    reason text NOT NULL
);
CREATE INDEX ON ledger.tombstones (object_uid);

-- Blobs that have lost a reference, and may have no other.
CREATE TABLE ledger.loose_blobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    hash bytea NOT NULL
);

-- A controller may be appending to a finished stream at the very moment that it is erased.
-- This runs once per workflow, since an upsert that updates does not fire it.
CREATE FUNCTION ledger.refuse_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM ledger.tombstones WHERE NEW.stream IN (stream, object_uid)) THEN
        RAISE unique_violation USING TABLE = 'tombstones', MESSAGE = format('stream %s was forgotten', NEW.stream);
    ELSIF NOT EXISTS (SELECT FROM ledger.events WHERE stream = NEW.stream AND seq = 1 AND born = NEW.born) THEN
        RAISE foreign_key_violation USING MESSAGE = format('stream %s has lost its first event', NEW.stream);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER refuse_erased AFTER INSERT ON ledger.workflows
FOR EACH ROW EXECUTE FUNCTION ledger.refuse_erased();

-- Why a workflow cannot be erased yet, or NULL. Without its history, nobody would take our finalizer off its object.
CREATE FUNCTION ledger.work_left(workflow ledger.workflows) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN workflow.finished_at IS NULL THEN 'it has not finished. Stop it'
    WHEN workflow.live THEN 'its pods or artifacts have yet to be cleared away. Let the controller finish'
    WHEN workflow.finalized AND NOT workflow.data ? 'gone'
        THEN 'it has artifacts that are deleted with its object. Delete the workflow'
END;

-- What streams leave in the tables that have no partitions.
CREATE FUNCTION ledger.erase_leavings(streams uuid[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM ledger.outbox WHERE stream = ANY (streams);
    DELETE FROM ledger.memos WHERE stream = ANY (streams);
    DELETE FROM ledger.claims WHERE stream = ANY (streams);
END;

-- The caller has locked the streams' rows in ledger.workflows, which every append must write.
CREATE FUNCTION ledger.erase(day date, streams uuid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    parent name;
BEGIN
    PERFORM ledger.erase_leavings(streams);
    INSERT INTO ledger.loose_blobs (namespace, hash)
    SELECT DISTINCT namespace, hash FROM ledger.blob_references WHERE born = day AND stream = ANY (streams);
    FOR parent IN SELECT name FROM ledger.stream_tables ORDER BY name LOOP
        EXECUTE format('DELETE FROM ledger.%I WHERE born = $1 AND stream = ANY ($2)', parent) USING day, streams;
    END LOOP;
END $$;

-- Deletes those of the given loose blobs that nothing refers to. Gives the number of entries that it settled.
--
-- An append that refers to a blob holds a lock on it, so it is skipped here and stays loose. An append that
-- comes just too late fails on the foreign key, and stores the blob again when it is repeated.
CREATE FUNCTION ledger.settle_blobs(entries bigint[]) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    locked bigint[];
    settled integer;
BEGIN
    locked := ARRAY(
        SELECT loose.id FROM ledger.loose_blobs AS loose JOIN ledger.blobs AS blob USING (namespace, hash)
        WHERE loose.id = ANY (entries)
        FOR UPDATE OF blob SKIP LOCKED
    );
    -- A statement of its own, so that it sees every reference committed before the locks were taken.
    DELETE FROM ledger.blobs AS blob
    USING ledger.loose_blobs AS loose
    WHERE loose.id = ANY (locked) AND (blob.namespace, blob.hash) = (loose.namespace, loose.hash)
      AND NOT EXISTS (
          SELECT FROM ledger.blob_references AS used WHERE (used.namespace, used.hash) = (blob.namespace, blob.hash)
      );
    DELETE FROM ledger.loose_blobs AS loose
    WHERE id = ANY (entries) AND (id = ANY (locked) OR NOT EXISTS (
        SELECT FROM ledger.blobs AS blob WHERE (blob.namespace, blob.hash) = (loose.namespace, loose.hash)
    ));
    GET DIAGNOSTICS settled = ROW_COUNT;
    RETURN settled;
END $$;
