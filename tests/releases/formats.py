"""The shapes of all that is stored as JSON, since a small ledger holds only some of them."""

import msgspec

from tally_ledger.commands import Command
from tally_ledger.events import EVENT_TYPES
from tally_ledger.model import Fact, Node, Workflow
from tally_ledger.recollections import Result
from tally_ledger.ticks import CronState


def formats():
    _, shapes = msgspec.json.schema_components(
        [*EVENT_TYPES.values(), Workflow, Node, Fact, Command, Result, CronState]
    )
    kept = {
        name: {part: shape[part] for part in ("properties", "required", "enum") if part in shape}
        for name, shape in shapes.items()
    }
    return msgspec.json.decode(msgspec.json.encode(kept))  # as a snapshot gives it back


def breaks(old, new):
    """What would be refused or misread. A default is part of the format, because it is not stored."""
    for name, was in old.items():
        now = new.get(name, {})
        for value in set(was.get("enum", ())) - set(now.get("enum", ())):
            yield f"{name} lost the value {value}"
        for field in set(now.get("required", ())) - set(was.get("required", ())):
            yield f"{name}.{field} needs a default"
        for field, shape in was.get("properties", {}).items():
            if not shape.items() <= now.get("properties", {}).get(field, {}).items():
                yield f"{name}.{field} lost its name, type or default"
