"""How the small languages fail: always with a reason and a place."""

from typing import Self

from tally_schema.errors import TallyError

_EXCERPT = 60
_LONGEST_QUOTE = 300


class LangError(TallyError):
    """`message` is the bare reason, `position` its offset in `source`, and `str()` gives both."""

    def __init__(self, message: str, position: int = 0, source: str = "") -> None:
        super().__init__(message)
        self.message = _encodable(message)
        self.position = position
        self.source = source

    def __str__(self) -> str:
        if not self.source:
            return self.message
        line_start = self.source.rfind("\n", 0, self.position) + 1
        place = f"column {self.position - line_start + 1}"
        if "\n" in self.source.rstrip("\n"):
            line_number = self.source.count("\n", 0, self.position) + 1
            place = f"line {line_number}, {place}"
        start = max(line_start, self.position - _EXCERPT)
        line = self.source[start : self.position + 2 * _EXCERPT].partition("\n")[0]
        excerpt = ("..." if start > line_start else "") + shorten(line, self.position - start + _EXCERPT)
        return f"{self.message} (at {place} of {excerpt!r})"


class Unresolved(LangError):
    """A variable has no value. It is `absent` if it was declared, as a skipped step's output is."""

    def __init__(self, name: str, position: int = 0, source: str = "", *, absent: bool = False) -> None:
        message = f"failed to resolve {{{{{shorten(name)}}}}}"
        if absent:
            message += ": its step was skipped or omitted; give the output or the input a default, or use ??"
        super().__init__(message, position, source)
        self.name = name
        self.absent = absent


class Fault(Exception):
    """A failure deep in an evaluation, where the source is unknown. It leaves the package as a LangError."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position

    def at(self, position: int) -> Self:
        """Gives it a place, unless something closer to the cause has done so."""
        if self.position is None:
            self.position = position
        return self


def shorten(text: str, limit: int = _LONGEST_QUOTE) -> str:
    """Keeps a user's value from swamping the message that quotes it."""
    return text if len(text) <= limit else text[:limit] + "..."


def _encodable(text: str) -> str:
    # Messages are stored, and a quoted value can hold half a character.
    return text.encode(errors="backslashreplace").decode()
