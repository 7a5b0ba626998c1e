-- Privileges. The role that migrates owns everything and needs none of this. It gives other roles one of:
--
--   read     `history` alone, for all namespaces or some
--   operate  also reads `ledger` and posts commands to the mailbox: the command line
--   serve    also says on whose behalf it posts: the server
--   run      also appends, coordinates and applies retention: the controller
--   none     nothing
--
-- No level can change an event. `run` can remove whole workflows, since it decides what has expired.
CREATE FUNCTION ledger.set_access(who regrole, level text, namespaces text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
    statements text[] := ARRAY[
        'REVOKE ALL ON ALL TABLES IN SCHEMA ledger, history FROM %s',
        'REVOKE ALL ON ALL SEQUENCES IN SCHEMA ledger FROM %s',
        'REVOKE ALL ON ALL ROUTINES IN SCHEMA ledger, history FROM %s',
        'REVOKE ALL ON SCHEMA ledger, history FROM %s'
    ];
    rank integer := array_position(ARRAY['none', 'read', 'operate', 'serve', 'run'], level) - 1;
    -- All the others are for coordination: leases, cursors, the mailbox, outboxes.
    guarded name[] := ARRAY['alembic_version', 'identity', 'blobs', 'loose_blobs', 'tombstones', 'readers'];
BEGIN
    IF rank IS NULL OR (namespaces IS NOT NULL AND level <> 'read') THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'the level must be read, operate, serve, run or none, and only read takes namespaces';
    END IF;
    -- Replicas that start together each grant, and Postgres fails one of two GRANTs on the same object.
    LOCK TABLE ledger.readers IN EXCLUSIVE MODE;
    DELETE FROM ledger.readers WHERE login = who OR login::oid NOT IN (SELECT oid FROM pg_roles);
    IF level = 'read' THEN
        INSERT INTO ledger.readers VALUES (who, namespaces);
    END IF;

    IF rank >= 1 THEN
        -- A view's functions are run with its reader's rights. With no USAGE on `ledger`, it cannot name them.
        statements := statements || ARRAY[
            'GRANT USAGE ON SCHEMA history TO %s',
            'GRANT SELECT ON ALL TABLES IN SCHEMA history TO %s',
            'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA history TO %s',
            'GRANT EXECUTE ON FUNCTION ledger.visible_namespaces, ledger.resolve, ledger.shown_json, ledger.shown_text,
                 ledger.shown_node, ledger.fact_name, ledger.quantity, ledger.seconds TO %s'
        ];
    END IF;
    IF rank >= 2 THEN
        statements := statements || ARRAY[
            'GRANT USAGE ON SCHEMA ledger TO %s',
            'GRANT INSERT (stream, shard, key, command), UPDATE (key) ON ledger.mailbox TO %s',
            'GRANT INSERT (namespace, hash, body), UPDATE (stored_at) ON ledger.specs TO %s',
            'GRANT INSERT, UPDATE, DELETE ON ledger.semaphores TO %s',
            'GRANT EXECUTE ON FUNCTION ledger.queue_ticks, ledger.cancel_ticks TO %s'
        ] || ARRAY(
            SELECT format('GRANT SELECT ON %s TO %%s', oid::regclass) FROM pg_class
            WHERE relnamespace = 'ledger'::regnamespace AND relkind IN ('r', 'p', 'v') AND NOT relispartition
        );
    END IF;
    IF rank >= 3 THEN
        statements := statements || ARRAY['GRANT INSERT (on_behalf_of) ON ledger.mailbox TO %s'];
    END IF;
    IF rank >= 4 THEN
        statements := statements || ARRAY[
            'GRANT INSERT ON ledger.blobs TO %s',
            'GRANT USAGE ON ALL SEQUENCES IN SCHEMA ledger TO %s',
            'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA ledger TO %s',
            'REVOKE EXECUTE ON FUNCTION ledger.forget, ledger.set_access, ledger.erase, ledger.settle_blobs,
                 ledger.seize_day FROM %s'
        ] || ARRAY(
            SELECT format('GRANT %s ON %s TO %%s', CASE
                WHEN relname IN ('events', 'node_versions', 'blob_references') THEN 'INSERT'
                WHEN relkind = 'p' THEN 'INSERT, UPDATE'
                ELSE 'INSERT, UPDATE, DELETE'
            END, oid::regclass)
            FROM pg_class
            WHERE relnamespace = 'ledger'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
              AND relname <> ALL (guarded)
        );
    END IF;
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE format(statement, who);
    END LOOP;
END $$;

REVOKE ALL ON ALL ROUTINES IN SCHEMA ledger, history FROM PUBLIC;
