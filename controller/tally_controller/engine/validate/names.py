"""The rules for names."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from tally_controller.engine.validate.findings import Site
from tally_schema.problems import quote

_TAG = re.compile(r"\{\{[^{}]*\}\}")


class NameRule(Struct, frozen=True):
    pattern: re.Pattern[str]
    wording: str
    longest: int | None = None
    allows_tags: bool = True

    def fault(self, name: str) -> str:
        """What is wrong with `name`, or "". A tag in it counts as one good letter."""
        literal = _TAG.sub("x", name) if self.allows_tags and "{{" in name else name
        if self.longest and len(literal) > self.longest:
            return f"{quote(name)} has {len(literal)} characters, and the limit is {self.longest}"
        if not self.pattern.fullmatch(literal):
            return f"{quote(name)} is not valid here: use {self.wording}"
        return ""

    def check(self, name: str, at: Site) -> None:
        if fault := self.fault(name):
            at.refuse(fault)


CALL = NameRule(
    re.compile(r"[a-zA-Z0-9][-a-zA-Z0-9]*"), "letters, digits and '-', and do not start with '-'", 128
)
TEMPLATE = replace(CALL, allows_tags=False)
PARAMETER = NameRule(re.compile(r"[-a-zA-Z0-9_]+"), "letters, digits, '_' and '-'")
METRIC = NameRule(re.compile(r"[a-zA-Z_]\w*", re.ASCII), "letters, digits and '_', and no digit at the start")

# A workflow's name becomes a label's value on its pods, hence 63 and not the usual 253.
OBJECT = NameRule(
    re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"),
    "lower-case letters, digits, '-' and '.', with a letter or digit at each end",
    63,
    allows_tags=False,
)
DNS_LABEL = NameRule(
    re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"),
    "lower-case letters, digits and '-', with a letter or digit at each end",
    63,
)
LABEL_KEY = NameRule(
    re.compile(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?", re.ASCII),
    "an optional domain and '/', then up to 63 letters, digits, '-', '_' and '.'",
)
LABEL_VALUE = NameRule(
    re.compile(r"([a-zA-Z0-9]([-\w.]*[a-zA-Z0-9])?)?", re.ASCII),
    "letters, digits, '-', '_' and '.', with a letter or digit at each end",
    63,
)


def check_unique(named: Iterable[tuple[str, Site]], rule: NameRule) -> None:
    """Each item, given as its name and its site, needs a valid name of its own."""
    first: dict[str, Site] = {}
    for name, at in named:
        if not name:
            at("name").refuse("a name is required")
        elif name in first:
            at("name").refuse(f"{quote(name)} is not unique: {first[name]} has the same name")
        else:
            first[name] = at
            if fault := rule.fault(name):
                at("name").refuse(fault)
