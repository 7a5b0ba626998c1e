"""Flat, dotted variables seen as the nested maps that expressions expect."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any

from tally_controller.lang.context import Searchable
from tally_controller.lang.errors import Fault
from tally_controller.lang.go.numbers import wrap
from tally_controller.lang.go.time import Time
from tally_controller.lang.limits import MAX_VALUE_NESTING, Budget


class _Mark(Enum):
    UNKNOWN = auto()
    GROUP = auto()  # no value of its own, but the start of other names


UNKNOWN = _Mark.UNKNOWN

# In Argo a name that starts other names stands for their map, and loses its own text. Finding that out
# means reading every name, so it is asked only of the names that Argo's scopes use in both ways.
_TEXT_OR_GROUP = ("parameters", "labels", "annotations", "creationTimestamp")
_LONGEST_NAME = 32
_NAMES_PER_STEP = 16


class Variables:
    """Asks the mapping for each name once, and lists its names only when no direct look-up will do."""

    def __init__(self, flat: Mapping[str, object], budget: Budget) -> None:
        self._flat = flat
        self._budget = budget
        self._values: dict[str, object] = {}
        self._containers: list[str] = []
        self._groups: dict[str, dict[str, Any]] = {}
        self._starts: dict[str, bool] = {}

    def resolve(self, path: Sequence[str]) -> tuple[object, int]:
        """The value of the start of `path`, or UNKNOWN, and how many of its parts that start has."""
        value, used = self._locate(path)
        return self._group(path[:used]) if value is _Mark.GROUP else value, used

    def peek(self, path: Sequence[str]) -> object:
        """UNKNOWN, None if the variable is absent, or else something. No map is built."""
        value, used = self._locate(path)
        for key in path[used:]:
            if not isinstance(value, dict):
                return UNKNOWN
            value = value.get(key, UNKNOWN)
        return value

    def restore(self) -> None:
        """Forgets the lists and maps handed out, which an earlier expression may have changed."""
        self._groups.clear()
        while self._containers:
            del self._values[self._containers.pop()]

    def has_root(self, path: Sequence[str]) -> bool:
        return self._locate(path) != (UNKNOWN, 1)

    def _locate(self, path: Sequence[str]) -> tuple[object, int]:
        if not path:
            return _Mark.GROUP, 0
        lengths = range(min(len(path), _LONGEST_NAME), 0, -1)
        for length in lengths:
            value = self._value(".".join(path[:length]))
            if isinstance(value, list | dict):
                return value, length
            if value is not UNKNOWN:
                if length == len(path) and not _may_be_group(path, value):
                    return value, length
                break
        for length in lengths:
            if self._starts_names(path[:length]):
                return (_Mark.GROUP, length) if length == lengths[0] else (UNKNOWN, length + 1)
            if (value := self._value(".".join(path[:length]))) is not UNKNOWN:
                return value, length
        return UNKNOWN, 1

    def _value(self, name: str) -> object:
        self._budget.spend(1 + len(name) / 64)
        if name not in self._values:
            try:
                value = self._flat[name]
            except KeyError:
                self._values[name] = UNKNOWN
            else:
                self._values[name] = self._copied(value, 0)
                if isinstance(self._values[name], list | dict):
                    self._containers.append(name)
        return self._values[name]

    def _copied(self, value: object, depth: int) -> object:
        """Functions such as `sprig.set` change a map in place, and the caller's must stay as it is."""
        if value is None or isinstance(value, str | bool | float | Time):
            return value
        if isinstance(value, int):
            return value if wrap(value) == value else float(min(max(value, -1e308), 1e308))
        if depth >= MAX_VALUE_NESTING:
            raise Fault(f"a value is nested more than {MAX_VALUE_NESTING} levels deep")
        if isinstance(value, list | tuple):
            self._budget.make_list(len(value))
            return [self._copied(element, depth + 1) for element in value]
        if isinstance(value, Mapping):
            self._budget.make_list(len(value))
            return {key: self._copied(member, depth + 1) for key, member in value.items()}
        raise Fault(f"a variable holds a {type(value).__name__}, which expressions cannot use")

    @cached_property
    def _names(self) -> list[str]:
        return list(self._flat)

    def _names_under(self, prefix: str) -> Iterator[str]:
        for name in self._flat.candidates(prefix) if isinstance(self._flat, Searchable) else self._names:
            self._budget.spend(1 / _NAMES_PER_STEP)
            if name.startswith(prefix):
                yield name

    def _starts_names(self, path: Sequence[str]) -> bool:
        prefix = "".join(f"{part}." for part in path)
        if prefix not in self._starts:
            self._starts[prefix] = any(self._names_under(prefix))
        return self._starts[prefix]

    def _group(self, path: Sequence[str]) -> dict[str, Any]:
        prefix = "".join(f"{part}." for part in path)
        if prefix not in self._groups:
            group = self._groups[prefix] = {}
            # Longer names come later, and replace the text of a name that starts them.
            for name in sorted(self._names_under(prefix)):
                if (value := self._value(name)) is UNKNOWN:
                    continue
                *parents, leaf = name[len(prefix) :].split(".")
                holder = group
                for parent in parents:
                    if not isinstance(holder.get(parent), dict):
                        holder[parent] = {}
                    holder = holder[parent]
                holder[leaf] = value
        return self._groups[prefix]


def _may_be_group(path: Sequence[str], value: object) -> bool:
    if path[-1] == "item":
        return isinstance(value, str) and value.startswith("{")
    return path[-1] in _TEXT_OR_GROUP
