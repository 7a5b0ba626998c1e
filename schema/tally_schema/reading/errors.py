"""Why some text could not be read."""

from tally_schema.errors import BadInput


class Unreadable(BadInput):
    """`line` counts from 1, and is 0 when the fault has no line. `name` is the file's, if there is one."""

    def __init__(self, reason: str, line: int = 0, name: str = "") -> None:
        super().__init__(reason, line, name)
        self.reason = reason
        self.line = line
        self.name = name

    def __str__(self) -> str:
        if self.name:
            return f"{self.name}:{self.line}: {self.reason}" if self.line else f"{self.name}: {self.reason}"
        return f"line {self.line}: {self.reason}" if self.line else self.reason


class NotAnObject(Unreadable):
    """Good YAML or JSON, but only lists or scalars: some other kind of file."""
