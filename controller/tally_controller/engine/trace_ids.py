"""The ids of a run's trace. They are derived, so every controller, pod and later export agrees on them."""

import hashlib
import re

import msgspec

from tally_ledger.model import Workflow

ANNOTATION = "traceparent"
VARIABLE = "TRACEPARENT"

_TRACEPARENT = re.compile(r"([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")


class Caller(msgspec.Struct, frozen=True):
    """The span, in someone else's trace, that submitted the workflow."""

    trace_id: int
    span_id: int
    sampled: bool


def caller_of(traceparent: str) -> Caller | None:
    """None unless it is valid by W3C Trace Context, which lets only later versions add fields."""
    found = _TRACEPARENT.fullmatch(traceparent.strip())
    if found is None or found[1] == "ff" or (found[1] == "00" and found[5]):
        return None
    trace_id, span_id, flags = (int(found[group], 16) for group in (2, 3, 4))
    return Caller(trace_id, span_id, bool(flags & 1)) if trace_id and span_id else None


class TraceIds:
    def __init__(self, workflow: Workflow, traceparent: str) -> None:
        self._run = f"{workflow.stream}/{workflow.run}"
        self.caller = caller_of(traceparent)
        self.trace_id = self.caller.trace_id if self.caller else _digest(self._run, 16)

    def span_id(self, node: str = "", part: str = "") -> int:
        """Of the run, of one of its nodes, or of a part of either's time."""
        return _digest(f"{self._run}/{node}/{part}", 8)

    def traceparent(self, node: str) -> str:
        sampled = self.caller is None or self.caller.sampled
        return f"00-{self.trace_id:032x}-{self.span_id(node):016x}-{sampled:02x}"


def _digest(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size]) or 1
