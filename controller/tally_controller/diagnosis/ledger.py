"""The database, its schema and durability, and the controllers that hold leases in it."""

from collections.abc import Mapping

import asyncpg

from tally_controller.diagnosis.finding import Finding, Verdict, skipped
from tally_controller.runtime.options import database_url
from tally_ledger.postgres.database import Database
from tally_ledger.shards import SHARDS
from tally_schema.connection import CONNECT_ERRORS, connect, describe
from tally_schema.errors import TallyError
from tally_schema.migrations import HEAD

_OLDEST_POSTGRES = 14
_DURABILITY = ("fsync", "synchronous_commit", "full_page_writes")
_SERVER = """
SELECT pg_is_in_recovery() OR current_setting('transaction_read_only')::boolean AS read_only,
       (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()) AS encrypted
"""
_SETTINGS = "SELECT name, setting FROM pg_settings WHERE name = ANY ($1)"
_REPLICAS = """
SELECT replica.name, replica.scope, count(lease.shard) AS shards
FROM ledger.replicas AS replica LEFT JOIN ledger.leases AS lease ON lease.owner = replica.id
WHERE replica.expires_at > clock_timestamp()
GROUP BY replica.id ORDER BY replica.name
"""


async def check_ledger(environ: Mapping[str, str]) -> list[Finding]:
    try:
        url = database_url(environ)
        findings = await _server(url)
    except TallyError as error:
        failure = Finding("database", Verdict.FAIL, str(error))
        return [failure, *skipped("Needs the database.", "durability", "schema", "controllers")]
    try:
        async with Database.open(url, size=1) as database:
            schema = Finding("schema", Verdict.OK, f"Version {HEAD}, ledger {database.ledger_id}.")
            return [*findings, schema, await _controllers(database)]
    except TallyError as error:
        failure = Finding("schema", Verdict.FAIL, str(error))
        return [*findings, failure, *skipped("Needs the schema.", "controllers")]


async def _server(url: str) -> list[Finding]:
    connection = await connect(url)
    try:
        version = connection.get_server_version().major
        [server] = await connection.fetch(_SERVER)
        settings = {row["name"]: row["setting"] for row in await connection.fetch(_SETTINGS, _DURABILITY)}
    except (*CONNECT_ERRORS, asyncpg.PostgresError) as error:
        raise TallyError(f"The database {describe(url)} did not answer ({error}): check its log.") from None
    finally:
        connection.terminate()
    found = f"Postgres {version} at {describe(url)}"
    if version < _OLDEST_POSTGRES:
        verdict, message = Verdict.FAIL, f"{found} is too old: upgrade it to {_OLDEST_POSTGRES} or later."
    elif server["read_only"]:
        verdict, message = (
            Verdict.FAIL,
            f"{found} is read-only: connect to the primary, as a role that may write.",
        )
    else:
        verdict, message = Verdict.OK, f"{found}, {'with' if server['encrypted'] else 'without'} TLS."
    return [Finding("database", verdict, message), _durability(settings)]


def _durability(settings: Mapping[str, str]) -> Finding:
    if off := [name for name in _DURABILITY if settings.get(name) == "off"]:
        return Finding(
            "durability",
            Verdict.FAIL,
            f"With {' and '.join(off)} off, a crash can lose commits and a step can run twice: set "
            f"{', '.join(f'{name} = on' for name in off)} for the server, and for this database and role.",
        )
    return Finding("durability", Verdict.OK, ", ".join(f"{k} = {settings.get(k)}" for k in _DURABILITY) + ".")


async def _controllers(database: Database) -> Finding:
    try:
        async with database.connection() as connection:
            replicas = await connection.fetch(_REPLICAS)
    except asyncpg.InsufficientPrivilegeError:
        return Finding(
            "controllers", Verdict.FAIL, "This role may not read the leases: use the controller's."
        )
    if not replicas:
        message = "None is running: start `tally controller`, or read the log of its Deployment."
        return Finding("controllers", Verdict.FAIL, message)
    shares = ", ".join(f"{each['name']} has {each['shards']} shards" for each in replicas)
    if unowned := SHARDS - sum(each["shards"] for each in replicas):
        message = (
            f"{unowned} of {SHARDS} shards have no live owner, so their workflows stand still ({shares}): "
            "if that outlasts a roll-out by a few seconds, read the controllers' logs."
        )
        return Finding("controllers", Verdict.FAIL, message)
    return Finding("controllers", Verdict.OK, f"{shares}, for {replicas[0]['scope']}.")
