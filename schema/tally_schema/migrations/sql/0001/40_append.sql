-- Writing. One call takes the documents of many streams (see tally_ledger.postgres.rows).

CREATE FUNCTION ledger.write(documents jsonb, blob_namespaces text[], blob_hashes text[], blob_bodies bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    answer record;
    positions jsonb;
    days date[];
    ahead boolean;
BEGIN
    SELECT jsonb_agg(d), array_agg(DISTINCT d.born) INTO positions, days
    FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, follows integer);

    -- The key refuses a writer that is behind. One that is ahead has outlived a restore of this database.
    -- This is planned anew each time, for these days alone: a cached plan would open every partition.
    EXECUTE 'SELECT EXISTS (
        SELECT FROM jsonb_to_recordset($1) AS d (stream uuid, follows integer)
        WHERE d.follows > 0 AND (
            SELECT true FROM ledger.events AS e WHERE e.born = ANY ($2) AND (e.stream, e.seq) = (d.stream, d.follows)
        ) IS NULL
    )' INTO ahead USING positions, days;
    IF ahead THEN
        RAISE unique_violation USING MESSAGE = 'the events do not follow the last one of their stream';
    END IF;

    INSERT INTO ledger.events (stream, born, seq, at, cause, type, actor, node, data)
    SELECT d.stream, d.born, e.seq, e.at, e.cause, e.event ->> 'type', e.actor, e.node, e.event - 'type'
    FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, events jsonb),
         jsonb_to_recordset(d.events) AS e (seq integer, at timestamptz, cause integer, actor text, node text, event jsonb);

    -- Updating the row locks it, so an exporter cannot clear it while these events are still uncommitted.
    IF documents @> '[{"traced": true}]' THEN
        INSERT INTO ledger.outbox (stream, born, shard, exported, head, since)
        SELECT d.stream, d.born, (d.workflow ->> 'shard')::smallint, (d.events #>> '{0,seq}')::integer - 1,
               (d.events #>> '{-1,seq}')::integer, (d.events #>> '{0,at}')::timestamptz
        FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, workflow jsonb, events jsonb, traced boolean)
        WHERE d.traced AND d.events <> '[]'
        ON CONFLICT (stream) DO UPDATE SET head = excluded.head;
    END IF;

    IF cardinality(blob_hashes) > 0 THEN
        INSERT INTO ledger.blobs (namespace, hash, body)
        SELECT namespace, decode(hash, 'hex'), body
        FROM unnest(blob_namespaces, blob_hashes, blob_bodies) AS blob (namespace, hash, body)
        ON CONFLICT DO NOTHING;

        INSERT INTO ledger.blob_references (stream, born, namespace, hash)
        SELECT d.stream, d.born, d.workflow ->> 'namespace', decode(hash, 'hex')
        FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, workflow jsonb, blobs text[]),
             unnest(d.blobs) AS hash
        ON CONFLICT DO NOTHING;
    END IF;

    INSERT INTO ledger.workflows (stream, born, seq, created_at, started_at, finished_at, wake_at, done, total,
                                  shard, live, namespace, name, phase, data)
    SELECT d.stream, d.born, w.seq, w.created_at, w.started_at, w.finished_at, d.wake_at, d.done, d.total,
           w.shard, d.live, w.namespace, w.name, coalesce(w.phase, 'Pending'), d.workflow
    FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, workflow jsonb, live boolean,
                                             wake_at timestamptz, done integer, total integer),
         jsonb_to_record(d.workflow) AS w (seq integer, created_at timestamptz, started_at timestamptz,
                                           finished_at timestamptz, shard smallint, namespace text, name text, phase text)
    ON CONFLICT (stream, born) DO UPDATE
    SET (seq, started_at, finished_at, wake_at, done, total, live, phase, data) =
        (excluded.seq, excluded.started_at, excluded.finished_at, excluded.wake_at, excluded.done, excluded.total,
         excluded.live, excluded.phase, excluded.data);

    -- A node's plan comes with its first version alone. An upsert, unlike an update, goes straight to
    -- the row's partition, so later versions offer an empty plan that the conflict then discards.
    WITH version AS (
        SELECT d.stream, d.born, v.seq, v.at, v.id, v.status - 'plan' AS status, v.plan, v.latest
        FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, versions jsonb),
             jsonb_to_recordset(d.versions) AS v (id text, seq integer, at timestamptz, status jsonb, plan jsonb, latest boolean)
    ), past AS (
        INSERT INTO ledger.node_versions (stream, born, seq, at, id, status)
        SELECT stream, born, seq, at, id, status FROM version
    )
    INSERT INTO ledger.nodes (stream, born, seq, started_at, finished_at, id, type, template, phase, plan, status)
    SELECT stream, born, (status ->> 'seq')::integer, (status ->> 'started_at')::timestamptz,
           (status ->> 'finished_at')::timestamptz, id, coalesce(plan ->> 'type', ''), plan #>> '{template,name}',
           status ->> 'phase', coalesce(plan, '{}'), status
    FROM version
    WHERE latest
    ON CONFLICT (stream, id, seq, born) DO UPDATE
    SET (finished_at, phase, status) = (excluded.finished_at, excluded.phase, excluded.status);

    INSERT INTO ledger.facts (stream, born, subject, kind, data)
    SELECT d.stream, d.born, sha256(convert_to(fact ->> 'subject', 'UTF8')), fact #>> '{subject,kind}', fact
    FROM jsonb_to_recordset(documents) AS d (stream uuid, born date, facts jsonb),
         jsonb_array_elements(d.facts) AS fact
    ON CONFLICT (stream, subject, born) DO UPDATE SET data = excluded.data;

    IF documents @? '$[*].claims' THEN
        PERFORM ledger.write_claims(documents);
    END IF;

    IF documents @? '$[*].memos' THEN
        INSERT INTO ledger.memos (namespace, cache, key, stream, at, result)
        SELECT DISTINCT ON (1, 2, 3) d.workflow ->> 'namespace', m.cache, m.key, d.stream, m.at, m.result
        FROM jsonb_to_recordset(documents) AS d (stream uuid, workflow jsonb, memos jsonb),
             jsonb_to_recordset(d.memos) AS m (cache text, key text, at timestamptz, result text)
        ORDER BY 1, 2, 3, m.at DESC
        ON CONFLICT (namespace, cache, key) DO UPDATE
        SET (stream, at, result) = (excluded.stream, excluded.at, excluded.result);
    END IF;

    FOR answer IN
        SELECT a.id, a.refusal
        FROM jsonb_to_recordset(documents) AS d (answers jsonb), jsonb_to_recordset(d.answers) AS a (id bigint, refusal text)
    LOOP
        UPDATE ledger.mailbox SET answered_at = clock_timestamp(), refusal = answer.refusal
        WHERE id = answer.id AND answered_at IS NULL;
        IF NOT FOUND THEN
            RAISE unique_violation USING MESSAGE = format('mail %s has been answered already', answer.id);
        END IF;
    END LOOP;
END $$;

-- The fence. Holding the lease rows FOR SHARE keeps a takeover waiting until this transaction has ended.
-- If any lease has moved on, nothing is written and those leases are returned.
CREATE FUNCTION ledger.append(shards smallint[], epochs bigint[], documents jsonb,
                              blob_namespaces text[], blob_hashes text[], blob_bodies bytea[])
RETURNS TABLE (shard smallint, epoch bigint) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    WITH held AS MATERIALIZED (
        SELECT lease.shard, lease.epoch FROM ledger.leases AS lease
        WHERE lease.shard = ANY (shards) ORDER BY lease.shard FOR SHARE
    )
    SELECT * FROM unnest(shards, epochs) EXCEPT SELECT * FROM held;
    IF NOT FOUND THEN
        PERFORM ledger.write(documents, blob_namespaces, blob_hashes, blob_bodies);
    END IF;
END $$;
