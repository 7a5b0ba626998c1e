"""`tally trace`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tally_controller.cli.flags import Switch
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

    from tally_controller.telemetry.otlp import Destination

Sink = Callable[[list["ReadableSpan"]], object]


def trace(
    name: str,
    /,
    *,
    file: Annotated[str | None, Parameter(name=["--file", "-f"], allow_leading_hyphen=True)] = None,
    values: Switch = False,
    target: Target = HERE,
) -> None:
    """Send the trace of each finished run of a workflow to the collector that OTEL_* names, or to a file.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    file
        Write OTLP JSON lines here, or to standard output for -, and send nothing.
    values
        Include parameter values, and the node names and messages that may hold them.
    """
    import asyncio

    from tally_controller.telemetry.otlp import destination, wants_values

    collector = destination("traces", os.environ) if file is None else None
    if file is None and collector is None:
        raise BadInput("There is nowhere to send the trace: set OTEL_EXPORTER_OTLP_ENDPOINT, or pass --file.")
    counts = asyncio.run(_export(name, target, collector or file or "", values or wants_values(os.environ)))
    for (run, trace_id), count in counts.items():
        done, which = "Sent" if collector else "Wrote", f", for run {run}" if len(counts) > 1 else ""
        print(f"{done} {count} spans of trace {trace_id:032x}{which}.", file=sys.stderr)


async def _export(
    name: str, target: Target, to: "Destination | str", values: bool
) -> Counter[tuple[int, int]]:
    """Gives the number of spans, by run and trace."""
    from tally_controller.telemetry.sdk import SpanWriter
    from tally_controller.telemetry.spans import Spans
    from tally_ledger.postgres.outbox import Outbox

    async with Session.direct(target) as session:
        outbox, writer = Outbox(session.database), SpanWriter()
        stretches = await outbox.whole(await session.stream(name))
        if not stretches:
            raise TallyError(
                f"The workflow {name!r} has not finished, so its trace is not whole: wait for it."
            )
        counts: Counter[tuple[int, int]] = Counter()
        with _file(to) if isinstance(to, str) else _collector(to) as sink:
            for stretch in stretches:
                unread = await outbox.read([stretch], values=values)
                for passage in (passage for each in unread for passage in each.decode()):
                    spans = Spans(passage, values=values)
                    sink(readable := writer.readable(spans))
                    counts[passage.workflow.run, spans.ids.trace_id] += len(readable)
    return counts


@contextmanager
def _file(path: str) -> Iterator[Sink]:
    from tally_controller.telemetry.sdk import as_json

    try:
        with nullcontext(sys.stdout) if path == "-" else Path(path).open("w") as output:
            yield lambda spans: print(as_json(spans), file=output)
    except OSError as error:
        raise BadInput(f"Cannot write the trace to {path!r}: {error.strerror}.") from None


@contextmanager
def _collector(destination: "Destination") -> Iterator[Sink]:
    from tally_controller.telemetry.sdk import SpanSender

    sender = SpanSender(destination)
    try:
        yield sender.send
    finally:
        sender.close()
