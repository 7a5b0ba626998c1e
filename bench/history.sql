-- Fills a day with copies of the streams born on `seed_day`, spread evenly over it and over ten namespaces.
-- The typed columns and the workflow's own row are rewritten. Event payloads and node statuses are copied as they
-- are, so their sizes are real, but `tally verify` would not pass.
CREATE PROCEDURE pg_temp.copy_day(seed_day date, day date, copies integer) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL work_mem = '256MB';
    PERFORM ledger.add_partitions(day);
    CREATE TEMP TABLE copy ON COMMIT DROP AS
    SELECT stream AS seed, gen_random_uuid() AS stream, 'run-' || left(md5(random()::text), 8) AS name,
           CASE WHEN n % 10 = 0 THEN 'ci' ELSE 'team-' || n % 10 END AS namespace,
           make_interval(days => day - seed_day, secs => (n + random()) * 86000 / copies) AS shift
    FROM generate_series(0, copies - 1) AS n, ledger.workflows
    WHERE born = seed_day
    ORDER BY shift;
    ANALYZE copy;

    -- OFFSET 0 keeps each copy's rows together, and the copies in the order of their times.
    INSERT INTO ledger.events (stream, born, seq, at, cause, type, actor, node, data)
    SELECT copy.stream, day, seq, at + shift, cause, type, actor, node, data
    FROM copy, LATERAL (SELECT * FROM ledger.events WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original;

    INSERT INTO ledger.workflows (stream, born, seq, created_at, started_at, finished_at, done, total, shard, live,
                                  namespace, name, phase, data)
    SELECT copy.stream, day, seq, created_at + shift, started_at + shift, finished_at + shift, done, total, shard, live,
           copy.namespace, copy.name, phase,
           data || jsonb_build_object('stream', copy.stream, 'namespace', copy.namespace, 'name', copy.name)
    FROM copy, LATERAL (SELECT * FROM ledger.workflows WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original;

    INSERT INTO ledger.nodes (stream, born, seq, started_at, finished_at, id, type, template, phase, plan, status)
    SELECT copy.stream, day, seq, started_at + shift, finished_at + shift, id, type, template, phase, plan, status
    FROM copy, LATERAL (SELECT * FROM ledger.nodes WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original;

    INSERT INTO ledger.node_versions (stream, born, seq, at, id, status)
    SELECT copy.stream, day, seq, at + shift, id, status
    FROM copy, LATERAL (SELECT * FROM ledger.node_versions WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original;

    INSERT INTO ledger.facts (stream, born, subject, kind, data)
    SELECT copy.stream, day, subject, kind, data
    FROM copy, LATERAL (SELECT * FROM ledger.facts WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original;
END $$;
