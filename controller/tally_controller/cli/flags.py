"""The flags that several verbs share, and the reading of their values."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from cyclopts import Parameter

from tally_schema.errors import BadInput, TallyError

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Follow = Annotated[Switch, Parameter(name=["--follow", "-f"])]
AllNamespaces = Annotated[Switch, Parameter(name=["--all-namespaces", "-A"])]
Repeated = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]
Parameters = Annotated[Repeated, Parameter(name=["--parameter", "-p"])]
OUTPUT = Parameter(name=["--output", "-o"])
FILE = Parameter(allow_leading_hyphen=True)


def moment(flag: str, text: str, now: datetime) -> datetime:
    """A date and time, the latest such time of day, or a duration ago. With no zone, it is local."""
    from tally_controller.lang import durations

    text = text.strip()
    try:
        if text[-1:] in ("s", "m", "h"):
            return now - durations.parse(text)
        if text.endswith("d"):
            return now - timedelta(days=float(text[:-1]))
        if ":" in text[:3]:
            clock = time.fromisoformat(text if text[2:3] == ":" else f"0{text}")
            today = datetime.combine(now.astimezone(clock.tzinfo).date(), clock)
            return (today if today.astimezone(UTC) <= now else today - timedelta(days=1)).astimezone(UTC)
        return datetime.fromisoformat(text).astimezone(UTC)
    except (TallyError, ValueError, OverflowError):
        raise BadInput(
            f"{flag} cannot be {text!r}: give a time like 2026-03-01T03:12:00Z or 03:12, or an age like 10m."
        ) from None
