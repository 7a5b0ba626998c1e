"""The log, its projections, and the `history` API."""

from tally_schema.migrations.upgrade import run_scripts

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_scripts(revision)
