-- Specs that are kept out of etcd. A Workflow object names one by its hash, in an annotation.

CREATE TABLE ledger.specs (
    namespace text NOT NULL,
    hash bytea NOT NULL CHECK (hash = sha256(body)),  -- so that nobody can change what a pointer means
    body bytea NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT clock_timestamp(),  -- the last time that it was submitted
    PRIMARY KEY (namespace, hash)
);

-- The controller's `ledgerSpecBytes`, for those who submit and cannot read its settings.
CREATE TABLE ledger.spec_threshold (
    bytes integer NOT NULL,
    single boolean PRIMARY KEY DEFAULT true CHECK (single)
);

-- The spec of its `workflowDefaults`, for the same people. It is text, since jsonb would reorder the keys.
CREATE TABLE ledger.workflow_defaults (
    spec text NOT NULL,
    single boolean PRIMARY KEY DEFAULT true CHECK (single)
);

CREATE INDEX ON ledger.facts ((data ->> 'value'))
WHERE kind = 'annotation' AND data #>> '{subject,name}' = 'tallyflow.dev/spec';

CREATE VIEW ledger.spec_pointers AS
SELECT stream, workflow.namespace, fact.data ->> 'value' AS digest
FROM ledger.facts AS fact JOIN ledger.workflows AS workflow USING (stream, born)
WHERE fact.kind = 'annotation' AND fact.data #>> '{subject,name}' = 'tallyflow.dev/spec';

-- `forget` writes its tombstone while the workflow's rows are still there.
CREATE FUNCTION ledger.forget_spec() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM ledger.specs AS spec
    USING ledger.spec_pointers AS own
    WHERE own.stream = NEW.stream AND (spec.namespace, encode(spec.hash, 'hex')) = (own.namespace, own.digest)
      AND NOT EXISTS (
          SELECT FROM ledger.spec_pointers AS other
          WHERE (other.namespace, other.digest) = (own.namespace, own.digest) AND other.stream <> own.stream
      );
    RETURN NULL;
END $$;
CREATE TRIGGER forget_spec AFTER INSERT ON ledger.tombstones
FOR EACH ROW EXECUTE FUNCTION ledger.forget_spec();
