-- Finding a page of workflows among millions, and those that have just changed.
--
-- No index here names a column that an ordinary step changes, so that those updates still touch no index.

ALTER TABLE ledger.workflows
    -- The second (UTC) of its last event, unless it is live. Watches follow the live ones and the newest of these.
    ADD COLUMN rested text COLLATE "C" GENERATED ALWAYS AS (
        CASE WHEN NOT live THEN left(data ->> 'updated_at', 19) END
    ) STORED,
    -- The UID of its object, if that was made again and so is no longer the stream's id.
    ADD COLUMN later_uid text GENERATED ALWAYS AS (nullif(data #>> '{object,uid}', stream::text)) STORED;

CREATE INDEX ON ledger.workflows (rested) WHERE rested IS NOT NULL;
CREATE INDEX ON ledger.workflows (later_uid) WHERE later_uid IS NOT NULL;
CREATE INDEX ON ledger.workflows (phase, created_at) WHERE phase <> 'Succeeded';
CREATE INDEX ON ledger.workflows (name text_pattern_ops);
CREATE INDEX ON ledger.workflows USING gin (labels);
