-- Fills a day with finished copies of the streams born on `seed_day`, spread evenly over it and over ten namespaces.
-- Every copy has its row in ledger.workflows. One in `stride`, and the last `tail`, have their nodes and facts too.
-- Each has only its first event, which the schema insists on. Neither a list nor a get reads events.
CREATE PROCEDURE pg_temp.fill_day(seed_day date, day date, copies integer, stride integer, tail integer)
LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL work_mem = '256MB';
    SET LOCAL synchronous_commit = off;
    PERFORM ledger.add_partitions(day);
    CREATE TEMP TABLE copy ON COMMIT DROP AS
    SELECT stream AS seed, gen_random_uuid() AS stream, 'run-' || left(md5(random()::text), 12) AS name,
           CASE WHEN n % 10 = 0 THEN 'ci' ELSE 'team-' || n % 10 END AS namespace,
           make_interval(days => day - seed_day, secs => floor((n + random()) * 86000 / copies)) AS shift,
           n % stride = 0 OR n >= copies - tail AS whole
    FROM generate_series(0, copies - 1) AS n, ledger.workflows
    WHERE born = seed_day
    ORDER BY shift;
    ANALYZE copy;

    INSERT INTO ledger.events (stream, born, seq, at, cause, type, actor, node, data)
    SELECT copy.stream, day, seq, at + shift, cause, type, actor, node, data
    FROM copy JOIN ledger.events AS original ON (original.stream, born, seq) = (seed, seed_day, 1);

    INSERT INTO ledger.workflows (stream, born, seq, created_at, started_at, finished_at, done, total, shard, live,
                                  namespace, name, phase, data)
    SELECT copy.stream, day, seq, created_at + shift, started_at + shift, finished_at + shift, done, total, shard, false,
           copy.namespace, copy.name, phase,
           jsonb_set(data, '{object,uid}', to_jsonb(copy.stream)) || jsonb_build_object(
               'stream', copy.stream, 'namespace', copy.namespace, 'name', copy.name, 'created_at', created_at + shift,
               'started_at', started_at + shift, 'finished_at', finished_at + shift, 'updated_at', finished_at + shift)
    FROM copy JOIN ledger.workflows AS original ON (original.stream, born) = (seed, seed_day)
    ORDER BY shift;

    INSERT INTO ledger.nodes (stream, born, seq, started_at, finished_at, id, type, template, phase, plan, status)
    SELECT copy.stream, day, seq, started_at + shift, finished_at + shift, id, type, template, phase, plan, status
    FROM copy, LATERAL (SELECT * FROM ledger.nodes WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original
    WHERE whole;

    INSERT INTO ledger.facts (stream, born, subject, kind, data)
    SELECT copy.stream, day, subject, kind, data
    FROM copy, LATERAL (SELECT * FROM ledger.facts WHERE (stream, born) = (seed, seed_day) OFFSET 0) AS original
    WHERE whole;
END $$;
