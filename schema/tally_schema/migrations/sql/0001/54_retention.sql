-- Retention. Each function is one transaction that leaves the ledger whole, so a crash needs no repair and
-- any number of replicas may call them. None can remove a workflow that has work left.

CREATE FUNCTION ledger.must_stay(workflow ledger.workflows, cutoff timestamptz) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN ledger.work_left(workflow) IS NOT NULL OR workflow.wake_at IS NOT NULL OR workflow.finished_at >= cutoff;

-- Locks out everyone from a day's tables and their parents, or raises lock_not_available.
--
-- A request for an exclusive lock that waits for an analyst's query makes every commit queue behind it. So this
-- waits only for the commits in flight, and then takes the exclusive locks only if they are free that instant.
-- DETACH CONCURRENTLY is no alternative: it cannot run in a function, so the controller would have to own the
-- tables, and it takes one table at a time, so a crash would leave workflows with half of their rows.
CREATE FUNCTION ledger.seize_day(day date) RETURNS text[] LANGUAGE plpgsql SET lock_timeout = '200ms' AS $$
DECLARE
    parents text[] := ARRAY(SELECT format('ledger.%I', name) FROM ledger.stream_tables);
    children text[];
BEGIN
    LOCK TABLE ledger.identity IN SHARE UPDATE EXCLUSIVE MODE NOWAIT;
    children := ARRAY(
        SELECT child FROM unnest(parents) AS parent, concat(parent, to_char(day, '_YYYYMMDD')) AS child
        WHERE to_regclass(child) IS NOT NULL
    );
    LOCK TABLE ledger.leases IN EXCLUSIVE MODE;  -- every append begins by locking its lease; no reader does
    EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE NOWAIT', array_to_string(parents || children, ', ONLY '));
    RETURN children;
END $$;

-- Gives 'dropped'; 'needed' if one of the day's workflows must stay; 'taken' if another replica is at work; or
-- 'gone' if one has dropped it. Raises lock_not_available if the tables were in use at each try.
CREATE FUNCTION ledger.drop_day(day date, cutoff timestamptz) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '200ms' AS $$
DECLARE
    deadline timestamptz;
    children text[];
BEGIN
    PERFORM FROM ledger.identity FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN 'taken';
    ELSIF NOT EXISTS (SELECT FROM ledger.days WHERE days.day = drop_day.day) THEN
        RETURN 'gone';
    ELSIF EXISTS (SELECT FROM ledger.workflows AS workflow WHERE born = day AND ledger.must_stay(workflow, cutoff)) THEN
        RETURN 'needed';
    END IF;
    INSERT INTO ledger.loose_blobs (namespace, hash)
    SELECT DISTINCT namespace, hash FROM ledger.blob_references WHERE born = day;

    deadline := clock_timestamp() + interval '500 ms';
    LOOP
        BEGIN
            children := ledger.seize_day(day);
            EXIT;
        EXCEPTION WHEN lock_not_available THEN  -- leaving the block has let the commits go on
            IF clock_timestamp() > deadline THEN
                RAISE;
            END IF;
            PERFORM pg_sleep(0.02);
        END;
    END LOOP;

    -- Again, now that no append can bring a workflow back to life.
    IF EXISTS (SELECT FROM ledger.workflows AS workflow WHERE born = day AND ledger.must_stay(workflow, cutoff)) THEN
        RETURN 'needed';
    END IF;
    PERFORM ledger.erase_leavings(ARRAY(SELECT stream FROM ledger.workflows WHERE born = day));
    EXECUTE format('DROP TABLE %s', array_to_string(children, ', '));
    RETURN 'dropped';
END $$;

-- For a day that cannot be dropped: deletes its expired workflows, about `events` events' worth, row by row.
-- Gives their number, which is 0 if another replica is at work.
CREATE FUNCTION ledger.thin_day(day date, cutoff timestamptz, events integer) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    streams uuid[];
BEGIN
    PERFORM FROM ledger.identity FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;
    streams := ARRAY(
        SELECT stream
        FROM (
            SELECT stream, sum(seq) OVER (ROWS UNBOUNDED PRECEDING) - seq AS before
            FROM (
                SELECT stream, seq FROM ledger.workflows AS workflow
                WHERE born = day AND NOT ledger.must_stay(workflow, cutoff)
                LIMIT 200
                FOR UPDATE SKIP LOCKED
            ) AS expired
        ) AS counted
        WHERE before < events
    );
    PERFORM ledger.erase(day, streams);
    RETURN cardinality(streams);
END $$;

CREATE FUNCTION ledger.sweep_blobs(batch integer) RETURNS integer
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ledger.settle_blobs(ARRAY(SELECT id FROM ledger.loose_blobs ORDER BY id LIMIT batch FOR UPDATE SKIP LOCKED));

-- Deletes up to `batch` pieces of mail that were answered before the cutoff, and gives their number.
-- Mail for a workflow that has left the ledger has no owner to answer it, so it is refused here. Recent mail
-- is spared, since a submitter posts before the controller has seen the new workflow.
CREATE FUNCTION ledger.prune_mail(cutoff timestamptz, batch integer) RETURNS integer
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    UPDATE ledger.mailbox SET answered_at = clock_timestamp(), refusal = 'the workflow is no longer in the history'
    WHERE id IN (
        SELECT id FROM ledger.mailbox AS mail
        WHERE answered_at IS NULL AND posted_at < clock_timestamp() - interval '10 minutes'
          AND NOT EXISTS (SELECT FROM ledger.workflows WHERE stream = mail.stream)
        FOR UPDATE SKIP LOCKED
    );
    WITH pruned AS (
        DELETE FROM ledger.mailbox
        WHERE id IN (SELECT id FROM ledger.mailbox WHERE answered_at < cutoff LIMIT batch FOR UPDATE SKIP LOCKED)
        RETURNING id
    )
    SELECT count(*)::integer FROM pruned;
END;
