"""`tally import`."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Annotated, TextIO

from cyclopts import Parameter

from tally_controller.cli.escaping import safe
from tally_schema.errors import BadInput

if TYPE_CHECKING:
    from tally_controller.importing.importer import Importer

_LINE_SECONDS = 5
_REDRAW_SECONDS = 0.1


def import_workflows(
    *files: Annotated[str, Parameter(allow_leading_hyphen=True)],
    archive: str | None = None,
    namespace: Annotated[str | None, Parameter(name=["--namespace", "-n"])] = None,
    since: date | None = None,
    max_days: int = 400,
) -> None:
    """Load workflows that finished under Argo into the history. It can be repeated.

    Exits 1 if any workflow could not be imported.

    Parameters
    ----------
    files
        The output of `kubectl get wf -o json`. A dash is standard input.
    archive
        The URL of the Postgres database that holds Argo's archive. The password may be in PGPASSWORD.
    namespace
        Import this namespace alone. By default all are.
    since
        Import only workflows created on or after this day (YYYY-MM-DD, in UTC).
    max_days
        Stop before the ledger holds workflows of more days than this. Each day is a partition.
    """
    import asyncio

    if unknown := [name for name in files if name.startswith("-") and name != "-"]:
        raise BadInput(f"Unknown option {safe(unknown[0].partition('=')[0])}: see `tally import --help`.")
    if not files and not archive:
        raise BadInput("Nothing to import: name a file, - for standard input, or --archive URL.")
    start = datetime(since.year, since.month, since.day, tzinfo=UTC) if since else None
    if not asyncio.run(_import(files, archive, namespace, start, max_days)):
        sys.exit(1)


async def _import(
    files: tuple[str, ...],
    archive_url: str | None,
    namespace: str | None,
    since: datetime | None,
    most_days: int,
) -> bool:
    from tally_controller.importing.archive import Archive
    from tally_controller.importing.documents import read_documents
    from tally_controller.importing.importer import Fate, Importer
    from tally_controller.runtime.options import database_url
    from tally_ledger.postgres.database import Database

    def report(fate: Fate, label: str, reason: str) -> None:
        if fate is Fate.FAILED:
            progress.clear()
            print(safe(f"{label[:320]} was not imported: {reason[:500]}"), file=sys.stderr)
        progress.show()

    async with Database.open(database_url(os.environ), size=1) as database:
        importer = Importer(database, report, most_days=most_days, namespace=namespace, since=since)
        progress = _Progress(importer)
        try:
            for name in files:
                with _opened(name) as stream:
                    await importer.load(
                        read_documents(stream, "standard input" if name == "-" else safe(name))
                    )
            if archive_url:
                async with Archive.open(archive_url, namespace, since) as archive:
                    progress.total = importer.fates.total() + await archive.count()
                    await importer.load_archive(archive)
        except BaseException:
            progress.clear()
            if importer.fates:
                print(f"Stopped after {progress.counts()}", file=sys.stderr)
            raise
    progress.clear()
    print(progress.counts())
    if importer.with_artifacts:
        print(f"{importer.with_artifacts:,} had artifacts or archived logs, whose locations are not kept.")
    return not importer.fates[Fate.FAILED]


@contextmanager
def _opened(name: str) -> Iterator[TextIO]:
    try:
        with open(0 if name == "-" else name, encoding="utf-8-sig", closefd=name != "-") as stream:
            yield stream
    except OSError as error:
        raise BadInput(f"Cannot read {safe(name)}: {error.strerror}.") from None


class _Progress:
    """One line that is redrawn on a terminal, and a line every few seconds in a log."""

    def __init__(self, importer: Importer) -> None:
        self._importer = importer
        self._terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (0 if self._terminal else _LINE_SECONDS)
        self.total = 0

    def counts(self) -> str:
        fates = self._importer.fates
        seen = f"{fates.total():,}" + (f" of {self.total:,}" if self.total > fates.total() else "")
        details = ", ".join(f"{count:,} {fate}" for fate, count in sorted(fates.items()))
        return f"{seen} workflow{'' if seen == '1' else 's'}{': ' if details else ''}{details}."

    def show(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + (_REDRAW_SECONDS if self._terminal else _LINE_SECONDS)
            self.clear()
            print(self.counts(), end="" if self._terminal else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
