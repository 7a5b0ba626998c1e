-- How far each stream's trace has been exported. It is no projection: a rebuild keeps it.
--
-- A stream has a row only while some of its events are still to be exported, and only a controller that
-- has an exporter writes one. `ledger.write` moves `head`, and the exporter moves `exported`.
CREATE TABLE ledger.outbox (
    stream uuid PRIMARY KEY,
    born date NOT NULL,
    shard smallint NOT NULL,
    exported integer NOT NULL,
    head integer NOT NULL,
    since timestamptz NOT NULL  -- the time of the first event after `exported`
) WITH (fillfactor = 50);
CREATE INDEX ON ledger.outbox (since);

-- Finds where a node's waits begin and end, without reading its stream. Few events do, so this costs next to nothing.
CREATE INDEX ON ledger.events (stream, node, seq)
WHERE type IN ('NodeWaiting', 'LocksAcquired', 'GatePassed', 'ContainerStarted');

-- The same for the turning points of the workflow as a whole. Its row shows only the latest run, and these the others.
CREATE VIEW ledger.milestones AS
SELECT * FROM ledger.events WHERE node IS NULL AND type ~ '^(Workflow|Retry|Controls|Deadline|Locks|Belonging|Operation)';
CREATE INDEX ON ledger.events (stream, seq)
WHERE node IS NULL AND type ~ '^(Workflow|Retry|Controls|Deadline|Locks|Belonging|Operation)';
