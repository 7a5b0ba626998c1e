-- The projections: the fold of the log, written in the transaction that appends to it.
-- The jsonb columns hold the structs of tally_ledger.model exactly; the others repeat parts of them for queries.

CREATE TABLE ledger.workflows (
    stream uuid NOT NULL,
    born date NOT NULL,
    seq integer NOT NULL,
    created_at timestamptz NOT NULL,
    started_at timestamptz,
    finished_at timestamptz,
    wake_at timestamptz,  -- when a workflow that is not live has something to delete
    done integer NOT NULL,
    total integer NOT NULL,
    shard smallint NOT NULL,
    live boolean NOT NULL,  -- a controller keeps it in memory
    namespace text NOT NULL,
    name text NOT NULL,
    phase text NOT NULL,
    data jsonb NOT NULL,
    -- Joined to every node, where `data` would be too wide to carry.
    template text GENERATED ALWAYS AS (data ->> 'template') STORED,
    labels jsonb GENERATED ALWAYS AS (
        coalesce(data #> '{object,labels}', '{}') || coalesce(data -> 'added_labels', '{}')
    ) STORED,
    finalized boolean GENERATED ALWAYS AS (data #> '{object,finalizers}' ? 'tallyflow.dev/artifacts') STORED,
    -- The CronWorkflow or template that it came from. A run's duration is estimated from its family's last.
    family text GENERATED ALWAYS AS (
        coalesce('cron/' || (data #>> '{object,labels,workflows.argoproj.io/cron-workflow}'), data ->> 'template')
    ) STORED,
    PRIMARY KEY (stream, born)
) PARTITION BY RANGE (born);
CREATE INDEX ON ledger.workflows (shard) WHERE live;
CREATE INDEX ON ledger.workflows (wake_at) WHERE NOT live AND wake_at IS NOT NULL;
CREATE INDEX ON ledger.workflows (shard) WHERE NOT live AND finished_at IS NULL;  -- the queued ones
CREATE INDEX ON ledger.workflows (shard) WHERE finalized;
CREATE INDEX ON ledger.workflows (namespace, family, finished_at) WHERE phase = 'Succeeded' AND family IS NOT NULL;
CREATE INDEX ON ledger.workflows (namespace, name);
CREATE INDEX ON ledger.workflows (created_at);
CREATE INDEX ON ledger.workflows (namespace, created_at);
CREATE INDEX ON ledger.workflows (finished_at);

CREATE TABLE ledger.nodes (
    stream uuid NOT NULL,
    born date NOT NULL,
    seq integer NOT NULL,  -- the event that started it
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    id text NOT NULL,
    type text NOT NULL,
    template text,
    phase text NOT NULL,
    plan jsonb NOT NULL,  -- fixed at its start
    status jsonb NOT NULL,  -- its latest version
    run integer GENERATED ALWAYS AS (coalesce((status ->> 'run')::integer, 1)) STORED,
    superseded boolean GENERATED ALWAYS AS (status ? 'superseded') STORED,  -- a retry may then use its id again
    PRIMARY KEY (stream, id, seq, born)
) PARTITION BY RANGE (born);
CREATE INDEX ON ledger.nodes (started_at);  -- it never changes, so updates need not touch this index

-- A node as of any event is its plan with the last version at or before that event.
-- Where a retry used an id again, `status -> 'seq'` says which node a version is of.
CREATE TABLE ledger.node_versions (
    stream uuid NOT NULL,
    born date NOT NULL,
    seq integer NOT NULL,
    at timestamptz NOT NULL,
    id text NOT NULL,
    status jsonb NOT NULL,
    PRIMARY KEY (stream, seq, born)
) PARTITION BY RANGE (born);

-- The manifest, parameters, global outputs, loop items, and what was fetched from outside.
CREATE TABLE ledger.facts (
    stream uuid NOT NULL,
    born date NOT NULL,
    subject bytea NOT NULL,  -- the SHA-256 of data -> 'subject'
    kind text NOT NULL,
    data jsonb NOT NULL,
    PRIMARY KEY (stream, subject, born)
) PARTITION BY RANGE (born);
