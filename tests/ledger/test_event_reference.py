"""docs/events.md is generated from the structs. Run this file with Python to write it again."""

from pathlib import Path

import msgspec

from tally_ledger.events import EVENT_TYPES

PAGE = Path(__file__).parents[2] / "docs" / "events.md"
INTRODUCTION = """\
# Events

Each row of `history.events` has one of these types. Its `data` holds the fields listed here, less those that
have their default. This page is generated from `ledger/tally_ledger/events.py`.

| Type | Meaning | Fields |
| --- | --- | --- |
"""


def reference():
    def row(name, kind):
        fields = ", ".join(f"`{field.encode_name}`" for field in msgspec.structs.fields(kind))
        return f"| `{name}` | {' '.join(kind.__doc__.split())} | {fields} |\n"

    return INTRODUCTION + "".join(row(*each) for each in EVENT_TYPES.items())


def test_the_page_matches_the_structs():
    assert PAGE.read_text() == reference()


if __name__ == "__main__":
    PAGE.write_text(reference())
