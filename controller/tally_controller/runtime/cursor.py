"""Tracks the last watch position up to which every observation is committed, or changed nothing."""


class Ticket:
    """Holds a cursor back until the observation that it came with has been dealt with."""

    __slots__ = ("_open",)

    def __init__(self, open_tickets: "dict[Ticket, str]") -> None:
        self._open = open_tickets

    def close(self) -> None:
        self._open.pop(self, None)

    def covered_by(self, earlier: "list[Ticket]") -> bool:
        return any(other._open is self._open for other in earlier)


class Cursor:
    def __init__(self, position: str) -> None:
        self.read = position
        """How far the watch has been read. Move it on after handing out the tickets for a change."""
        self._open: dict[Ticket, str] = {}

    def ticket(self) -> Ticket:
        ticket = Ticket(self._open)
        self._open[ticket] = self.read
        return ticket

    @property
    def safe(self) -> str:
        return next(iter(self._open.values()), self.read)


def later(position: str, than: str) -> bool:
    """Versions of one resource are increasing integers. Any that are not can only be told apart."""
    if position.isdecimal() and than.isdecimal():
        return int(position) > int(than)
    return position != than
