"""Alembic's entry point. `upgrade.py` opens the connection and owns the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="ledger")
context.run_migrations()
