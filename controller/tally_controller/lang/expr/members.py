"""`value.key`, `value[index]` and `value[start:end]`."""

from typing import Any

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import describe
from tally_controller.lang.expr.operators import as_key, is_number
from tally_controller.lang.go import numbers, strings
from tally_controller.lang.gotext import TextMap
from tally_controller.lang.limits import Budget


def member(holder: object, key: object, budget: Budget, *, lenient: bool = False) -> object:
    """A missing key gives nil. So does an index out of range, if `lenient`. A string's elements are bytes."""
    if isinstance(holder, dict):
        budget.read(key)
        return holder.get(as_key(key), "" if isinstance(holder, TextMap) and not lenient else None)
    if isinstance(holder, str):
        budget.read(holder)
    elements = strings.to_bytes(holder) if isinstance(holder, str) and is_number(key) else holder
    if isinstance(elements, list | bytes) and is_number(key):
        index = _index(key)
        if -len(elements) <= index < len(elements):
            return elements[index]
        if not lenient:
            raise Fault(f"index {index} is out of range: the length is {len(elements)}")
    elif not lenient or isinstance(holder, str | list):
        raise Fault(f"cannot fetch {describe(key)} from {describe(holder)}")
    return None


def sliced(holder: object, start: object, end: object, budget: Budget) -> object:
    first, last = _index(start), _index(end)
    if isinstance(holder, str):
        budget.read(holder)
        part: object = strings.cut(holder, first, last)
    elif isinstance(holder, list | bytes):
        part = holder[first:last]
    else:
        raise Fault(f"cannot slice {describe(holder)}")
    budget.keep(part)
    return part


def _index(value: Any) -> int:
    if not is_number(value):
        raise Fault(f"an index must be a number, not {describe(value)}")
    return numbers.truncate(value)
