-- Who is asking, and which rows they may see.
--
-- Everything here goes by `session_user`, the login that Postgres authenticated, which neither SET ROLE nor a
-- SECURITY DEFINER function changes. A body written as RETURN or BEGIN ATOMIC is bound when it is created, as
-- a view is, so the caller's search_path has no say in it.

CREATE FUNCTION ledger.sign_mail() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.actor := 'login:' || session_user;
    RETURN NEW;
END $$;
CREATE TRIGGER sign_mail BEFORE INSERT OR UPDATE OF actor, command ON ledger.mailbox
FOR EACH ROW EXECUTE FUNCTION ledger.sign_mail();

CREATE TABLE ledger.readers (
    login regrole PRIMARY KEY,
    namespaces text[]  -- NULL for all
);

-- NULL stands for all. A login that nobody listed sees nothing, unless it could read the log itself anyway.
CREATE FUNCTION ledger.visible_namespaces() RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (
    SELECT CASE
        WHEN reader.login IS NOT NULL THEN reader.namespaces
        WHEN has_table_privilege(asker.oid, 'ledger.events'::regclass, 'SELECT') THEN NULL
        ELSE '{}'
    END
    FROM (SELECT) AS always
    LEFT JOIN pg_roles AS asker ON asker.rolname = session_user
    LEFT JOIN ledger.readers AS reader ON reader.login::oid = asker.oid
);

-- All of `history` is built on these views. The barrier keeps a reader's own functions and operators from seeing
-- a row before it has been filtered. They compute nothing, so that the costly columns of the views above them
-- are computed only for the rows that a query returns.

-- An ORDER BY outside a barrier cannot use an index inside it, so the order of a page is given here.
CREATE VIEW ledger.visible_workflows WITH (security_barrier) AS
SELECT * FROM ledger.workflows
WHERE coalesce(namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true)
ORDER BY created_at DESC;

CREATE VIEW ledger.visible_nodes WITH (security_barrier) AS
SELECT node.*, workflow.namespace, workflow.name AS workflow_name, workflow.template AS workflow_template,
       workflow.labels AS workflow_labels
FROM ledger.nodes AS node JOIN ledger.workflows AS workflow USING (stream, born)
WHERE coalesce(workflow.namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);

CREATE VIEW ledger.visible_events WITH (security_barrier) AS
SELECT event.*, workflow.namespace, workflow.name AS workflow_name
FROM ledger.events AS event JOIN ledger.workflows AS workflow USING (stream, born)
WHERE coalesce(workflow.namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);

CREATE VIEW ledger.visible_tombstones WITH (security_barrier) AS
SELECT * FROM ledger.tombstones
WHERE coalesce(namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);
