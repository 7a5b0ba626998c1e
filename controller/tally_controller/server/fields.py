"""Argo's `fields`: dotted paths to keep or, after a leading dash, to leave out."""

from dataclasses import dataclass
from typing import Any, Self

from tally_controller.server.errors import Rejected

_LONGEST = 2000


@dataclass(frozen=True)
class Fields:
    paths: frozenset[tuple[str, ...]] = frozenset()
    leaving_out: bool = True

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) > _LONGEST:
            raise Rejected(f"fields is longer than {_LONGEST} characters.")
        paths = frozenset(tuple(path.split(".")) for path in text.removeprefix("-").split(",") if path)
        return cls(paths, leaving_out=text.startswith("-") or not paths)

    def within(self, *keys: str) -> "Fields":
        fields = self
        for key in keys:
            if () in fields.paths:
                break
            below = frozenset(path[1:] for path in fields.paths if path[0] == key)
            fields = Fields(below, self.leaving_out)
        return fields

    def shows(self, *keys: str) -> bool:
        """Whether anything at or below these keys is kept."""
        paths = self.within(*keys).paths
        return () not in paths if self.leaving_out else bool(paths)

    def select(self, value: Any) -> Any:
        if not self.paths or () in self.paths:
            return value
        if isinstance(value, list):
            return [self.select(each) for each in value]
        if isinstance(value, dict):
            return {key: self.within(key).select(each) for key, each in value.items() if self.shows(key)}
        return value


EVERYTHING = Fields()
