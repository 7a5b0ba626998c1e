-- The log: the truth, from which every projection can be rebuilt.
--
-- A stream is one workflow. Tables that hold streams are partitioned by `born`, the UTC date on which the
-- workflow was created. That date never changes, so a key that includes it is still unique per stream,
-- and dropping a day's partitions drops whole workflows.

CREATE TABLE ledger.identity (
    id uuid NOT NULL DEFAULT gen_random_uuid(),  -- stamped on pods and workflows, to tell ledgers apart
    single boolean PRIMARY KEY DEFAULT true CHECK (single)
);
INSERT INTO ledger.identity DEFAULT VALUES;

CREATE TABLE ledger.events (
    stream uuid NOT NULL,
    born date NOT NULL,
    seq integer NOT NULL,
    at timestamptz NOT NULL,
    cause integer,  -- the seq of the event that led to this one
    type text NOT NULL,
    actor text NOT NULL,
    node text,
    data jsonb NOT NULL,
    PRIMARY KEY (stream, seq, born)
) PARTITION BY RANGE (born);

-- Specs, large values, and bytes that jsonb refuses. In any jsonb column of this schema,
-- {"$text": HASH} or {"$json": HASH} stands for a body here.
CREATE TABLE ledger.blobs (
    namespace text NOT NULL,
    hash bytea NOT NULL,  -- SHA-256
    body bytea NOT NULL,
    PRIMARY KEY (namespace, hash)
);

CREATE TABLE ledger.blob_references (
    stream uuid NOT NULL,
    born date NOT NULL,
    namespace text NOT NULL,
    hash bytea NOT NULL,
    PRIMARY KEY (stream, hash, born),
    FOREIGN KEY (namespace, hash) REFERENCES ledger.blobs
) PARTITION BY RANGE (born);
CREATE INDEX ON ledger.blob_references (hash);
