"""Label selectors, as kubectl spells them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tally_schema.errors import BadInput

_KEY, _VALUE = r"[\w./-]+", r"[\w.-]*"
_REQUIREMENT = re.compile(
    rf"""\s*(?:
        !\s*(?P<absent>{_KEY})
      | (?P<key>{_KEY}) (?:
            \s*(?P<operator>!=|==?)\s*(?P<value>{_VALUE})
          | \s+(?P<membership>in|notin)\s*\((?P<values>[\w.\s,-]*)\)
        )?
    )\s*(?:,|\Z)""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Requirement:
    key: str
    values: frozenset[str] | None
    """None for any value at all."""
    negated: bool

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


def parse(selector: str) -> list[Requirement]:
    requirements, position = [], 0
    while position < len(selector):
        match = _REQUIREMENT.match(selector, position)
        if match is None:
            raise BadInput(
                f"The selector cannot be read from {selector[position:]!r} on: "
                "use KEY=VALUE, KEY!=VALUE, KEY, !KEY or KEY in (A,B), separated by commas."
            )
        listed = match["values"] if match["membership"] else match["value"]
        values = None if listed is None else frozenset(each.strip() for each in listed.split(","))
        negated = bool(match["absent"]) or match["operator"] == "!=" or match["membership"] == "notin"
        requirements.append(Requirement(match["absent"] or match["key"], values, negated))
        position = match.end()
    return requirements
