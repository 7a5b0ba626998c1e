"""Writes YAML that kubectl, and `tally_schema.reading`, read back as the same values."""

import yaml

from tally_schema.reading import Unreadable
from tally_schema.reading.scalars import unquoted

_TEXT = "tag:yaml.org,2002:str"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        if tag == _TEXT and "\n" in value:
            style = "|"  # A script shows as its lines.
        elif tag == _TEXT and not _stays_text(value):
            style = "'"  # PyYAML would leave `y` and `1e3` bare.
        return super().represent_scalar(tag, value, style)


def to_yaml(value: object, *, ascii_only: bool = True) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=not ascii_only, width=110)


def _stays_text(text: str) -> bool:
    try:
        return unquoted(text, 0) == text
    except Unreadable:
        return False
