"""`tally controller` and `tally migrate`."""

import os


def controller(*, context: str | None = None) -> None:
    """Run the controller until SIGTERM. It is configured by TALLY_* variables.

    Parameters
    ----------
    context
        The kubeconfig context to use.
    """
    import uvloop

    from tally_controller.runtime.options import database_url, read_options
    from tally_controller.runtime.process import serve_until_signal
    from tally_controller.telemetry.logs import configure_logs

    options = read_options(os.environ)
    configure_logs(options.log_level, options.log_format)
    uvloop.run(serve_until_signal(options, database_url(os.environ), context))


def migrate() -> None:
    """Create or upgrade the schema in the database that TALLY_DATABASE_URL names."""
    import asyncio

    from tally_controller.runtime.options import database_url
    from tally_schema.migrations import HEAD
    from tally_schema.migrations.upgrade import upgrade

    before = asyncio.run(upgrade(database_url(os.environ)))
    print(
        f"The schema is already at version {HEAD}."
        if before == HEAD
        else f"The schema is now at version {HEAD}."
    )
