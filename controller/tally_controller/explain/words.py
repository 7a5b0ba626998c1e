"""Durations, counts and values, as a person would write them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tally_ledger.model import Outputs, Wait, WaitKind

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_WAITS = {
    WaitKind.PERSON: "waiting to be resumed",
    WaitKind.TIMER: "waiting for its timer",
    WaitKind.BACKOFF: "backing off",
    WaitKind.TERMINATING: "its pod is being deleted",
    WaitKind.RESULTS: "reading its results from the pod's log",
    WaitKind.LOCK: "waiting for a lock",
    WaitKind.QUEUE: "waiting to be admitted",
    WaitKind.BELONGING: "waiting for its volume claims or disruption budget",
    WaitKind.DAEMONS: "waiting for its daemons to stop",
}


def span(duration: timedelta) -> str:
    """The two largest units, or tenths of a second while those matter."""
    seconds = max(0.0, duration.total_seconds())
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    rest, parts = round(seconds), list[str]()
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2])


def lasted(started_at: datetime | None, finished_at: datetime | None, now: datetime) -> timedelta:
    return (finished_at or now) - started_at if started_at else timedelta()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def assignments(values: dict[str, str]) -> str:
    return some([f"{name}={shortened(value, 40)}" for name, value in values.items()])


def named_values(outputs: Outputs) -> dict[str, str]:
    return outputs.parameters | ({} if outputs.result is None else {"result": outputs.result})


def blames_a_child(message: str) -> bool:
    """Such a message names the child by its id, and says less than the child's own does."""
    return message.startswith("child '")


def lock_names(locks: Sequence[str]) -> str:
    return some([shortened(lock, 120) for lock in locks])


def waiting(wait: Wait) -> str:
    return wait.message or _WAITS.get(wait.kind, str(wait.kind))
