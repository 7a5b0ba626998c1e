-- How replicas share the work. None of this is a projection: a rebuild keeps it.

CREATE TABLE ledger.replicas (
    id uuid PRIMARY KEY,  -- new for each process
    name text NOT NULL,
    scope text NOT NULL,  -- the namespaces and instance id that it serves
    joined_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz NOT NULL
);

CREATE TABLE ledger.leases (
    shard smallint PRIMARY KEY,
    owner uuid REFERENCES ledger.replicas ON DELETE SET NULL,
    epoch bigint NOT NULL DEFAULT 0  -- the fence
);
INSERT INTO ledger.leases (shard) SELECT generate_series(0, 63);

CREATE FUNCTION ledger.next_epoch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.epoch := OLD.epoch + 1;
    RETURN NEW;
END $$;
CREATE TRIGGER next_epoch BEFORE UPDATE OF owner ON ledger.leases
FOR EACH ROW EXECUTE FUNCTION ledger.next_epoch();

-- Buries the replicas whose leases have run out, and takes free shards up to the caller's fair share.
-- Deleting a replica frees its shards, which waits for its appends in flight and ends their epochs.
-- This is one call because no timeout covers a client that freezes between two messages of a later statement.
CREATE FUNCTION ledger.arrange_leases(caller uuid, predecessor text, OUT share integer, OUT shards smallint[],
                                      OUT epochs bigint[], OUT senior_name text, OUT senior_scope text)
LANGUAGE plpgsql AS $$
DECLARE
    peers uuid[];
BEGIN
    DELETE FROM ledger.replicas
    WHERE id IN (
        SELECT id FROM ledger.replicas
        WHERE id <> caller AND (expires_at < clock_timestamp() OR name = predecessor)
        FOR UPDATE SKIP LOCKED
    );

    -- A ledger serves one scope, that of its longest-serving replica.
    SELECT name, scope INTO senior_name, senior_scope FROM ledger.replicas ORDER BY joined_at, id LIMIT 1;
    peers := ARRAY(SELECT id FROM ledger.replicas WHERE scope = senior_scope ORDER BY joined_at, id);
    SELECT count(*) INTO share FROM ledger.leases WHERE peers[1 + shard % greatest(1, cardinality(peers))] = caller;

    UPDATE ledger.leases SET owner = caller
    WHERE shard IN (
        SELECT shard FROM ledger.leases
        WHERE owner IS NULL
        ORDER BY shard
        LIMIT greatest(0, share - (SELECT count(*) FROM ledger.leases WHERE owner = caller))
        FOR UPDATE SKIP LOCKED
    );
    SELECT coalesce(array_agg(shard), '{}'), coalesce(array_agg(epoch), '{}') INTO shards, epochs
    FROM ledger.leases WHERE owner = caller;
END $$;

-- The resourceVersion up to which every observation is committed, or changed nothing.
CREATE TABLE ledger.cursors (
    resource text NOT NULL,
    shard smallint NOT NULL,
    position text NOT NULL,
    PRIMARY KEY (resource, shard)
) WITH (fillfactor = 20);

-- The latest success under each key of a `memoize` cache.
CREATE TABLE ledger.memos (
    namespace text NOT NULL,
    cache text NOT NULL,
    key text NOT NULL,
    stream uuid NOT NULL,  -- that wrote it, and with which it is erased
    at timestamptz NOT NULL,
    result text NOT NULL,  -- JSON in ASCII, whole, so that it needs no blob
    PRIMARY KEY (namespace, cache, key)
);
CREATE INDEX ON ledger.memos (stream);

CREATE TABLE ledger.mailbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stream uuid NOT NULL,
    shard smallint NOT NULL,
    key text NOT NULL,  -- posting it twice posts once
    actor text NOT NULL,
    command bytea NOT NULL,  -- JSON, which may hold NUL
    posted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    answered_at timestamptz,
    refusal text NOT NULL DEFAULT '',
    UNIQUE (stream, key)
);
CREATE INDEX ON ledger.mailbox (id) WHERE answered_at IS NULL;
