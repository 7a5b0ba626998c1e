-- Who holds each lock and who waits for it. None of this is a projection: a grant is here before it is in the log.
--
-- Appends add and remove claims, and the arbiter grants them. The arbiter reads a survey, decides, and sends its
-- verdicts in one call that counts only if nothing was granted since. It waits for no append and holds no lock
-- between two calls, so every replica may run it, and one that freezes holds up nobody.

CREATE SEQUENCE ledger.claim_numbers;

-- One row for each lock of a claim.
CREATE TABLE ledger.claims (
    stream uuid NOT NULL,
    holder text NOT NULL,  -- a node's id, #workflow or #admission
    ticket integer NOT NULL,  -- the seq of the request
    lock text COLLATE "C" NOT NULL,
    granted boolean NOT NULL,
    priority bigint NOT NULL,
    since timestamptz NOT NULL,
    number bigint NOT NULL,  -- the order of arrival, which settles ties in the same way in every queue
    locks text[] NOT NULL,
    within text[] NOT NULL,  -- the holders in its stream that cannot release before it does
    born date NOT NULL,
    shard smallint NOT NULL,
    PRIMARY KEY (stream, holder, ticket, lock)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX ON ledger.claims (lock, priority DESC, since, number) WHERE NOT granted;
CREATE INDEX ON ledger.claims (lock) WHERE granted;
CREATE INDEX ON ledger.claims (number) WHERE NOT granted AND within <> '{}';

-- Locks whose claims have changed. It is only a hint: the arbiter also reviews every queue now and then.
CREATE TABLE ledger.stirred_locks (lock text NOT NULL)
WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE TABLE ledger.arbiter (
    round bigint NOT NULL DEFAULT 0,  -- the fence
    single boolean PRIMARY KEY DEFAULT true CHECK (single)
) WITH (fillfactor = 10);
INSERT INTO ledger.arbiter DEFAULT VALUES;

-- What the arbiter remembers of a lock whose limit is kept outside the database.
CREATE TABLE ledger.lock_notes (
    lock text COLLATE "C" PRIMARY KEY,
    size integer,  -- the limit that it last applied; NULL for none
    served bigint NOT NULL DEFAULT 0  -- the round of its last grant, by which namespaces take turns
) WITH (fillfactor = 50);

-- The limits of database semaphores, which operators set.
CREATE TABLE ledger.semaphores (
    lock text COLLATE "C" PRIMARY KEY,
    size integer NOT NULL CHECK (size >= 0)
);

-- A rebuild writes documents without events, and leaves the claims as they are.
CREATE FUNCTION ledger.write_claims(documents jsonb) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    claim record;
    arrival bigint;
BEGIN
    FOR claim IN
        SELECT d.stream, d.born, (d.workflow ->> 'shard')::smallint AS shard, c.*
        FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, workflow jsonb, events jsonb, claims jsonb),
             jsonb_to_recordset(d.claims) AS c (holder text, ticket integer, stage text, locks text[], priority bigint,
                                                since timestamptz, within text[])
        WHERE d.events <> '[]'
    LOOP
        IF claim.stage = 'released' THEN
            WITH freed AS (
                DELETE FROM ledger.claims WHERE (stream, holder, ticket) = (claim.stream, claim.holder, claim.ticket)
                RETURNING lock
            )
            INSERT INTO ledger.stirred_locks SELECT lock FROM freed;
        ELSIF claim.stage = 'waiting' THEN
            arrival := nextval('ledger.claim_numbers');
            claim.locks := ARRAY(SELECT DISTINCT unnest(claim.locks) ORDER BY 1);
            -- Nobody who holds a lock waits to be admitted, so admission is never part of a cycle.
            INSERT INTO ledger.claims (stream, holder, ticket, lock, granted, priority, since, number, locks, within,
                                       born, shard)
            SELECT claim.stream, claim.holder, claim.ticket, unnest(claim.locks), false, coalesce(claim.priority, 0),
                   claim.since, arrival, claim.locks, array_remove(coalesce(claim.within, '{}'), '#admission'),
                   claim.born, claim.shard
            ON CONFLICT DO NOTHING;
            INSERT INTO ledger.stirred_locks SELECT unnest(claim.locks);
        END IF;
    END LOOP;
END $$;

-- The rest gives and takes the structs of tally_ledger.queues. These tables swing between empty and large faster
-- than their statistics follow, so the planner is told to keep to the indexes.

CREATE FUNCTION ledger.waiter(claim ledger.claims) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('stream', claim.stream, 'holder', claim.holder, 'ticket', claim.ticket, 'locks', claim.locks,
                          'priority', claim.priority, 'since', claim.since, 'number', claim.number);

-- The locks that have waiters, at one index probe each.
CREATE VIEW ledger.contended_locks AS
WITH RECURSIVE step (lock) AS (
    SELECT min(lock) FROM ledger.claims WHERE NOT granted
    UNION ALL
    SELECT (SELECT min(lock) FROM ledger.claims WHERE NOT granted AND lock > step.lock) FROM step WHERE lock IS NOT NULL
)
SELECT lock FROM step WHERE lock IS NOT NULL;

-- Only a wait that keeps a lock which somebody wants can be part of a deadlock.
CREATE FUNCTION ledger.nested_waits() RETURNS jsonb LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(jsonb_agg(jsonb_build_object(
        'waiter', ledger.waiter(claim), 'keeps', around.keeps, 'namespace', workflow.namespace, 'workflow', workflow.name,
        'node', coalesce((
            SELECT plan ->> 'display_name' FROM ledger.nodes
            WHERE (stream, id, born) = (claim.stream, claim.holder, claim.born) AND NOT superseded
              AND jsonb_typeof(plan -> 'display_name') = 'string'
        ), claim.holder)
    )), '[]')
    FROM (
        SELECT DISTINCT ON (stream, within, locks) * FROM ledger.claims WHERE NOT granted AND within <> '{}'
        ORDER BY stream, within, locks, number
    ) AS claim,
    LATERAL (
        SELECT jsonb_object_agg(holder, locks) AS keeps FROM ledger.claims AS kept
        WHERE stream = claim.stream AND holder = ANY (claim.within) AND granted
          AND (SELECT true FROM ledger.claims WHERE lock = kept.lock AND NOT granted LIMIT 1)
    ) AS around,
    LATERAL (SELECT namespace, name FROM ledger.workflows WHERE (stream, born) = (claim.stream, claim.born) LIMIT 1) AS workflow
    WHERE around.keeps IS NOT NULL
);

-- It is STABLE so that all of its statements see one moment.
CREATE FUNCTION ledger.survey_locks(names text[], depth integer, thorough boolean) RETURNS jsonb
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    nested jsonb := '[]';
    running jsonb := '{}';
    queued text[];
    queues jsonb;
BEGIN
    IF thorough AND EXISTS (SELECT FROM ledger.contended_locks) THEN
        nested := ledger.nested_waits();
        names := names || ARRAY(
            SELECT lock FROM ledger.contended_locks AS contended
            WHERE split_part(lock, '/', 2) NOT IN ('Mutex', 'DatabaseMutex')
               OR (SELECT true FROM ledger.claims WHERE lock = contended.lock AND granted LIMIT 1) IS NULL
        ) || ARRAY(SELECT jsonb_path_query(nested, '$[*].waiter.locks[*]') #>> '{}');
    END IF;

    -- A place that one namespace frees may go to any other.
    IF EXISTS (SELECT FROM unnest(names) AS name WHERE split_part(name, '/', 2) = 'Admission') THEN
        queued := ARRAY(SELECT lock FROM ledger.contended_locks WHERE split_part(lock, '/', 2) = 'Admission');
    END IF;
    IF cardinality(queued) > 0 THEN
        names := names || queued;
        SELECT coalesce(jsonb_object_agg(namespace, count), '{}') INTO running
        FROM (
            SELECT namespace, count(*)
            FROM (
                SELECT split_part(lock, '/', 1) FROM ledger.claims WHERE granted AND holder = '#admission'
                UNION ALL
                SELECT namespace FROM ledger.workflows AS workflow
                WHERE live AND phase = 'Running' AND (
                    SELECT true FROM ledger.claims WHERE (stream, holder) = (workflow.stream, '#admission') LIMIT 1
                ) IS NULL
            ) AS started (namespace)
            GROUP BY namespace
        ) AS counted;
    END IF;

    SELECT coalesce(jsonb_object_agg(wanted.name, jsonb_build_object(
        'held', (SELECT count(*) FROM ledger.claims WHERE lock = wanted.name AND granted),
        'size', coalesce((SELECT size FROM ledger.semaphores WHERE lock = wanted.name),
                         (SELECT size FROM ledger.lock_notes WHERE lock = wanted.name)),
        'served', coalesce((SELECT served FROM ledger.lock_notes WHERE lock = wanted.name), 0),
        'front', ARRAY(
            SELECT ledger.waiter(claim) FROM ledger.claims AS claim WHERE lock = wanted.name AND NOT granted
            ORDER BY priority DESC, since, number LIMIT depth
        )
    )), '{}') INTO queues
    FROM (
        SELECT DISTINCT unnest(front.locks)
        FROM (SELECT DISTINCT unnest(names)) AS asked (name), LATERAL (
            SELECT locks FROM ledger.claims WHERE lock = asked.name AND NOT granted
            ORDER BY priority DESC, since, number LIMIT depth
        ) AS front
    ) AS wanted (name);

    RETURN jsonb_build_object('round', (SELECT round FROM ledger.arbiter WHERE single), 'queues', queues,
                              'running', running, 'nested', nested);
END $$;

CREATE FUNCTION ledger.rule_on_claims(surveyed bigint, verdicts jsonb, sizes jsonb) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    verdict record;
    claim record;
    in_turn boolean;
    posted integer := 0;
BEGIN
    PERFORM FROM ledger.arbiter WHERE single AND round = surveyed FOR UPDATE SKIP LOCKED;
    in_turn := FOUND;
    IF in_turn THEN
        UPDATE ledger.arbiter SET round = round + 1 WHERE single;
        INSERT INTO ledger.lock_notes (lock, size) SELECT key, value::integer FROM jsonb_each_text(sizes)
        ON CONFLICT (lock) DO UPDATE SET size = excluded.size;
    END IF;

    FOR verdict IN
        SELECT * FROM jsonb_to_recordset(verdicts) AS v (stream uuid, holder text, ticket integer, granted boolean, mail text)
        WHERE in_turn OR NOT v.granted
    LOOP
        -- A row that is locked is being withdrawn.
        SELECT min(shard) AS shard, min(lock) AS lock, count(*) = min(cardinality(locks)) AS whole INTO claim
        FROM (
            SELECT * FROM ledger.claims
            WHERE (stream, holder, ticket) = (verdict.stream, verdict.holder, verdict.ticket) AND NOT granted
            FOR UPDATE SKIP LOCKED
        ) AS waiting;
        CONTINUE WHEN claim.whole IS NOT TRUE;

        IF verdict.granted THEN
            UPDATE ledger.claims SET granted = true
            WHERE (stream, holder, ticket) = (verdict.stream, verdict.holder, verdict.ticket);
        ELSE
            DELETE FROM ledger.claims WHERE (stream, holder, ticket) = (verdict.stream, verdict.holder, verdict.ticket);
        END IF;
        IF verdict.granted AND verdict.holder = '#admission' THEN
            INSERT INTO ledger.lock_notes (lock, served) VALUES (claim.lock, surveyed + 1)
            ON CONFLICT (lock) DO UPDATE SET served = excluded.served;
        END IF;
        INSERT INTO ledger.mailbox (stream, shard, key, command)
        VALUES (verdict.stream, claim.shard, gen_random_uuid(), convert_to(verdict.mail, 'UTF8'));
        posted := posted + 1;
    END LOOP;
    IF posted > 0 THEN
        NOTIFY tallyflow_verdicts;
    END IF;
    RETURN posted;
END $$;
