"""Brings a database to the current schema, in one transaction."""

from importlib.resources import files
from operator import methodcaller

from alembic import command, op
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from asyncpg import PostgresError
from sqlalchemy import Connection, NullPool
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from tally_schema.connection import connect, describe
from tally_schema.errors import TallyError
from tally_schema.migrations import HEAD

_LOCK = 0x74616C6C79  # "tally"
_OLDEST_POSTGRES = 14


async def upgrade(url: str) -> str | None:
    """Gives the revision that the database had before. Two upgrades may run at once: one waits."""
    engine = create_async_engine(
        "postgresql+asyncpg://?prepared_statement_cache_size=0",
        async_creator=lambda: connect(url),
        poolclass=NullPool,
    )
    try:
        async with engine.begin() as connection:
            return await connection.run_sync(_upgrade, describe(url))
    except (DBAPIError, PostgresError) as error:  # the scripts go straight to the driver
        cause = error.orig.__cause__ if isinstance(error, DBAPIError) and error.orig else error
        raise TallyError(f"Cannot migrate the database {describe(url)}: {cause}.") from None
    finally:
        await engine.dispose()


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", "tally_schema:migrations")
    return config


def _upgrade(connection: Connection, where: str) -> str | None:
    if (connection.dialect.server_version_info or (0,)) < (_OLDEST_POSTGRES,):
        raise TallyError(f"The database {where} must be Postgres {_OLDEST_POSTGRES} or later.")
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
    connection.exec_driver_sql("CREATE SCHEMA IF NOT EXISTS ledger")
    before = MigrationContext.configure(
        connection, opts={"version_table_schema": "ledger"}
    ).get_current_revision()
    if before is not None and before > HEAD:
        raise TallyError(
            f"The database {where} has schema version {before}, newer than {HEAD}: upgrade Tallyflow."
        )
    config = alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, HEAD)
    return before


def run_scripts(revision: str) -> None:
    """Run a revision's SQL files in the order of their names."""
    folder = files("tally_schema.migrations").joinpath("sql", revision)
    for script in sorted(folder.iterdir(), key=lambda path: path.name):
        # Only the driver's own `execute` takes several statements at once.
        adapter = op.get_bind().connection.dbapi_connection
        assert adapter is not None
        adapter.run_async(methodcaller("execute", script.read_text()))
