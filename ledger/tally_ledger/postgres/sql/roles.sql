-- name: role
SELECT role.oid, role.rolcanlogin AS can_log_in,
       role.rolsuper OR pg_has_role(role.oid, schema.nspowner, 'MEMBER') AS owns
FROM pg_roles AS role, pg_namespace AS schema
WHERE role.rolname = $1::text AND schema.nspname = 'ledger';

-- name: set_access
SELECT ledger.set_access($1::oid::regrole, $2, $3);

-- name: way_round
-- A role that it is, or can become, and that reads the private schema.
SELECT rolname FROM pg_roles
WHERE pg_has_role($1::oid, oid, 'MEMBER') AND has_any_column_privilege(oid, 'ledger.events', 'SELECT')
ORDER BY oid = $1::oid, rolname
LIMIT 1;
