"""Built-ins for strings. Positions count bytes, as in Go."""

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function, describe
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go import strings
from tally_controller.lang.gotext import NilList

_COMPARISONS_PER_STEP = 2048


def trim(run: Run, text: str, characters: str = strings.SPACES) -> str:
    run.budget.spend(len(text) * len(characters) / _COMPARISONS_PER_STEP)
    return text.strip(characters)


def split(run: Run, text: str, separator: str, limit: int = -1) -> list[str]:
    run.budget.make_list(limit if 0 <= limit < len(text) else text.count(separator))
    return strings.split(text, separator, limit) if limit else NilList()


def _split_after(run: Run, text: str, separator: str, limit: int = -1) -> list[str]:
    parts = split(run, text, separator, limit)
    parts[:-1] = [part + separator for part in parts[:-1]]
    return parts


def replace(run: Run, text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    run.budget.afford(len(text) + count * (len(new) - len(old)))
    return text.replace(old, new, count)


def repeat(run: Run, text: str, count: int) -> str:
    if count < 0:
        raise Fault(f"the count cannot be {count}")
    run.budget.afford(len(text) * count)
    return text * count


def join(run: Run, parts: list[str], separator: str = "") -> str:
    for part in parts:
        if not isinstance(part, str):
            raise Fault(f"every element must be a string, not {describe(part)}")
    run.budget.afford(len(separator) * len(parts))
    return separator.join(parts)


def _last_index(run: Run, text: str, part: str) -> int:
    run.budget.spend(len(text) * len(part) / _COMPARISONS_PER_STEP)
    return strings.to_bytes(text).rfind(strings.to_bytes(part))


FUNCTIONS = {
    "trim": Function("run string string?", trim),
    "trimPrefix": Function("string string?", lambda text, prefix=" ": text.removeprefix(prefix)),
    "trimSuffix": Function("string string?", lambda text, suffix=" ": text.removesuffix(suffix)),
    "upper": Function("string", strings.upper),
    "lower": Function("string", strings.lower),
    "split": Function("run string string int?", split),
    "splitAfter": Function("run string string int?", _split_after),
    "replace": Function("run string string string int?", replace),
    "repeat": Function("run string int", repeat),
    "join": Function("run list string?", join),
    "indexOf": Function(
        "string string", lambda text, part: strings.to_bytes(text).find(strings.to_bytes(part))
    ),
    "lastIndexOf": Function("run string string", _last_index),
    "hasPrefix": Function("string string", str.startswith),
    "hasSuffix": Function("string string", str.endswith),
}
