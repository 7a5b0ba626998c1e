"""What is wrong with a manifest, and where."""

import json
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from msgspec import Struct

from tally_schema.errors import BadInput

FieldPath = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[A-Za-z_$][A-Za-z0-9_-]*")
_SUMMARISED = 10
_LONGEST_GUESS = 80
_MOST_CANDIDATES = 300


class Problem(Struct, frozen=True):
    path: FieldPath
    message: str
    feature: str = ""
    """Set when the manifest is right, but uses this feature, which Tallyflow does not run."""

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.message}" if self.path else self.message


class Invalid(BadInput):
    """A manifest that cannot run. Its text names the first few problems; `problems` has them all."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        text = "; ".join(map(str, self.problems[:_SUMMARISED]))
        more = len(self.problems) - _SUMMARISED
        return f"{text}; and {more} more" if more > 0 else text


def format_path(path: FieldPath) -> str:
    """Spells a path as in `spec.templates[1].metadata.labels["example.com/team"]`."""
    parts = (
        f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{quote(step)}]"
        for step in path
    )
    return "".join(parts).removeprefix(".")


def quote(value: object, limit: int = 80) -> str:
    """Shows a user's value inside a message: on one line, and cut short if it is long."""
    if isinstance(value, str) and len(value) > limit:
        value = value[: limit - 3] + "..."
    return json.dumps(value, ensure_ascii=False, default=str)


def bare(name: str) -> str:
    """As `quote`, without the quotation marks."""
    return quote(name, limit=200)[1:-1]


def did_you_mean(word: str, known: Collection[str]) -> str:
    """A clause to end a message with, or "" when nothing is close or there is too much to compare."""
    if len(word) > _LONGEST_GUESS or len(known) > _MOST_CANDIDATES:
        return ""
    folded = {_fold(name): name for name in sorted(known) if name != word and len(name) <= _LONGEST_GUESS}
    close = get_close_matches(_fold(word), folded, n=1, cutoff=0.7)
    return f"; did you mean {quote(folded[close[0]])}?" if close else ""


def _fold(name: str) -> str:
    """Of a dotted name only the end is compared, or a long shared start would make any two look alike."""
    return name.rpartition(".")[2].lower().replace("_", "").replace("-", "") or name
