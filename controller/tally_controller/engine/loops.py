"""Fixes a loop's items once, in an event, and gathers its outputs."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tally_controller.engine import items
from tally_controller.engine.fill import Scope
from tally_controller.engine.run import Run
from tally_controller.engine.turn import Turn
from tally_controller.lang import gotext, when
from tally_controller.lang.errors import LangError, shorten
from tally_ledger import events as ev
from tally_ledger.fold import loop_subject
from tally_ledger.model import Node, NodePlan, Outputs
from tally_schema import manifest
from tally_schema.errors import TallyError
from tally_schema.manifest import Call

EMPTY = "Skipped, empty params"
_ITEM_KEY = re.compile(r"\{\{\s*item\.([\w.-]+)\s*\}\}")


def is_loop(call: Call) -> bool:
    return bool(call.with_items or call.with_param or call.with_sequence is not None)


def expand(turn: Turn, boundary: Node, call: Call, scope: Scope) -> Sequence[Any]:
    if loop_subject(boundary.id, call.name) not in turn.state.facts:
        turn.emit(ev.LoopExpanded(node=boundary.id, call=call.name, items=_fixed(call, scope)))
    return items_of(turn.run, boundary.id, call.name)


def items_of(run: Run, boundary: str, call: str) -> Sequence[Any]:
    subject = loop_subject(boundary, call)

    def read() -> Sequence[Any]:
        text = run.state.facts[subject].value or "[]"
        fixed: Sequence[Any] = items.Numbers(**json.loads(text)) if text[0] == "{" else items.parse(text)
        return fixed

    return run.remember(boundary, subject, read)


class _Places:
    """The first of a group's places that no member has taken. Only a retry leaves gaps before the last."""

    def __init__(self) -> None:
        self.seen = 0
        self.free = 0
        self.taken: set[int] = set()


def next_place(run: Run, group: Node, place_of: Callable[[NodePlan], int]) -> int:
    places, members = run.remember(group.id, "places", _Places), run.state.members(group.id)
    places.taken.update(place_of(run.state.nodes[each].plan) for each in members[places.seen :])
    places.seen = len(members)
    while places.free in places.taken:
        places.taken.remove(places.free)
        places.free += 1
    return places.free


def with_item(scope: Scope, call: Call, looped: Sequence[Any], index: int, seed: str = "") -> Scope:
    item = looped[index]
    variables = items.variables(item)
    is_data = "{{" in variables["item"] and not _as_written(scope, call, item, index)
    return scope.under(variables, seed, data=variables if is_data else ())


def _as_written(scope: Scope, call: Call, item: Any, index: int) -> bool:
    """Whether the tags in an item are the manifest's own, and not part of what a step wrote."""
    if not call.with_items:
        return False
    try:
        filled = gotext.to_json(scope.fill(call.with_items[index]), escape_html=False)
    except LangError:
        return False
    return not scope.met_data and filled == items.to_json(item, escape_html=False)


def _fixed(call: Call, scope: Scope) -> str:
    if not _ruled_out(call, scope):
        text = _items_text(call, scope)
        _check_keys(call, text)
        return text
    # The list of a loop that will not run may be broken, or come from a step that did not run either.
    if not any(word in f"{call.with_param} {call.with_sequence}" for word in ("steps.", "tasks.")):
        with suppress(TallyError):
            return _items_text(call, scope)
    return "[]"


def _ruled_out(call: Call, scope: Scope) -> bool:
    """Whether `when` is false whatever the item. A tag that is left may be the item's, in quotes."""
    try:
        condition = scope.require(call.when)
        return "{{" not in condition and not when.evaluate(condition)
    except LangError:
        return False


def _check_keys(call: Call, text: str) -> None:
    """Before any item starts, since one that lacked a key would be handed the tag itself."""
    wanted = _ITEM_KEY.findall(msgspec.json.encode((call.when, call.arguments)).decode())
    for item in items.parse(text) if wanted and text[0] == "[" else ():
        for key in wanted:
            if not isinstance(item, dict) or key not in item:
                raise TallyError(f"failed to resolve {{{{item.{key}}}}}")


def _items_text(call: Call, scope: Scope) -> str:
    if call.with_items:
        return gotext.to_json(scope.require(call.with_items), escape_html=False)
    if call.with_sequence is not None and not call.with_param:
        return _bounds(scope.require(call.with_sequence))
    text = scope.require(call.with_param).strip()
    try:
        found = items.parse(text)
        if not isinstance(found, list | None):
            raise ValueError("it is not a list")
    except ValueError as error:
        raise TallyError(
            f"withParam value could not be parsed as a JSON list: {shorten(text)}: {error}"
        ) from None
    _check_count(len(found or ()))
    return text if found else "[]"


def _bounds(sequence: manifest.Sequence) -> str:
    start = _integer("start", sequence.start or 0)
    if sequence.end is not None:
        end = _integer("end", sequence.end)
    elif count := _integer("count", sequence.count):
        end = start + count - 1
    else:
        return "[]"
    _check_count(abs(end - start) + 1)
    return json.dumps({"start": start, "end": end, "format": sequence.format})


def _integer(field: str, value: int | str | None) -> int:
    try:
        number = int("" if value is None else value)
    except ValueError:
        raise TallyError(f"withSequence.{field} must be an integer, not {shorten(str(value))!r}") from None
    if number.bit_length() > 63:
        raise TallyError(f"withSequence.{field} must fit in 64 bits, and {shorten(str(value))!r} does not")
    return number


def _check_count(count: int) -> None:
    if count > items.MOST_ITEMS:
        raise TallyError(f"a loop has {count:,} items, and the limit is {items.MOST_ITEMS:,}")


def gathered(outputs: Sequence[Outputs], field: str) -> str:
    """`outputs.result`, `outputs.parameters` or one named parameter, over the items that succeeded."""
    if field == "outputs.parameters":
        return gotext.to_json([each.parameters for each in outputs if each.parameters])
    if field == "outputs.result":
        return items.to_json([_result(each.result) for each in outputs if each.result is not None])
    name = field.removeprefix("outputs.parameters.")
    values = [each.parameters[name] for each in outputs if name in each.parameters]
    if all(value.lstrip()[:1] in ("{", "[") for value in values):
        with suppress(ValueError, RecursionError, LangError):  # the last for NaN and infinities
            return gotext.to_json([json.loads(value, parse_int=float) for value in values])
    return gotext.to_json(values)


def _result(text: str) -> Any:
    try:
        return items.parse(text)
    except ValueError:
        raise TallyError(f"the results of a loop must each be JSON, and {shorten(text)!r} is not") from None
