-- Every partitioned table of `ledger` holds streams, has the columns `stream` and `born`, and has one partition
-- a day, named TABLE_YYYYMMDD. Retention and `forget` find the tables here, so a new one needs no code.
CREATE VIEW ledger.stream_tables AS
SELECT relname AS name FROM pg_class WHERE relnamespace = 'ledger'::regnamespace AND relkind = 'p';

CREATE VIEW ledger.days AS
SELECT DISTINCT to_date(right(relname, 8), 'YYYYMMDD') AS day
FROM pg_class
WHERE relnamespace = 'ledger'::regnamespace AND relkind = 'r' AND relispartition AND relname ~ '_[0-9]{8}$';

-- Attaching a table, unlike CREATE TABLE ... PARTITION OF, never waits for a reader of the parent.
CREATE FUNCTION ledger.add_partitions(day date) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent name;
    child text;
BEGIN
    -- One change of partitions at a time. Any login could take an advisory lock, and stall us with it.
    LOCK TABLE ledger.identity IN SHARE UPDATE EXCLUSIVE MODE;
    FOR parent IN SELECT name FROM ledger.stream_tables ORDER BY name LOOP
        child := parent || to_char(day, '_YYYYMMDD');
        CONTINUE WHEN EXISTS (SELECT FROM pg_class WHERE relnamespace = 'ledger'::regnamespace AND relname = child);
        EXECUTE format('CREATE TABLE ledger.%I (LIKE ledger.%I INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED)',
                       child, parent);
        EXECUTE format('ALTER TABLE ledger.%I ATTACH PARTITION ledger.%I FOR VALUES FROM (%L) TO (%L)',
                       parent, child, day, day + 1);
    END LOOP;
END $$;
