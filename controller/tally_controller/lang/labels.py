"""Label selectors, as kubectl spells them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tally_controller.lang.errors import LangError
from tally_controller.lang.go.numbers import parse_int

_KEY, _VALUE = r"[\w./-]+", r"[\w.-]*"
_REQUIREMENT = re.compile(
    rf"""\s*(?:
        !\s*(?P<absent>{_KEY})
      | (?P<key>{_KEY}) (?:
            \s*(?P<operator>!=|==?)\s*(?P<values>{_VALUE})
          | \s*(?P<order>[<>])\s*(?P<bound>\d{{1,18}})
          | \s+(?P<membership>in|notin)\s*\((?P<members>[\w.\s,-]*)\)
        )?
    )\s*(?:,|\Z)""",
    re.VERBOSE | re.ASCII,
)
_FORMS = "KEY=VALUE, KEY!=VALUE, KEY>NUMBER, KEY<NUMBER, KEY, !KEY or KEY in (A,B), separated by commas"


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    """As written, and empty for a key alone."""
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("<", ">"):
            number, bound = parse_int(value or ""), int(self.values[0])
            return number is not None and (number < bound if self.operator == "<" else number > bound)
        found = value in self.values if self.values else value is not None
        return found != (self.operator in ("!", "!=", "notin"))

    def __str__(self) -> str:
        if self.operator in ("in", "notin"):
            return f"{self.key} {self.operator} ({','.join(sorted(self.values))})"
        return f"{self.key}{self.operator}{self.values[0]}" if self.values else f"{self.operator}{self.key}"


def parse(selector: str) -> list[Requirement]:
    requirements, position = [], 0
    while position < len(selector.rstrip()):
        match = _REQUIREMENT.match(selector, position)
        if match is None:
            raise LangError(f"expected {_FORMS}", position, selector)
        operator = "!" if match["absent"] else match["operator"] or match["order"] or match["membership"]
        listed = match["members"] or match["bound"] or match["values"] or ""
        values = () if operator in ("!", None) else tuple(each.strip() for each in listed.split(","))
        requirements.append(Requirement(match["absent"] or match["key"], operator or "", values))
        position = match.end()
    return requirements
