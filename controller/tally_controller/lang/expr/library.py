"""Every function and method by name, and the reason for each that is left out."""

from collections.abc import Iterable
from difflib import get_close_matches

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.expr import functions, sprig
from tally_controller.lang.expr.function import Function, describe
from tally_controller.lang.expr.functions.methods import METHODS
from tally_controller.lang.expr.loops import LOOPS
from tally_controller.lang.expr.run import Run

FUNCTIONS = functions.FUNCTIONS | {f"sprig.{name}": function for name, function in sprig.FUNCTIONS.items()}
_METHOD_NAMES = {name for methods in METHODS.values() for name in methods}


def find(name: str, position: int) -> Function:
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    if name.startswith("sprig.") and (reason := sprig.LEFT_OUT.get(name.removeprefix("sprig."))):
        raise Fault(f"the function {name} is not supported: {reason}", position)
    if name in sprig.FUNCTIONS:
        raise Fault(f"unknown function {name}; did you mean sprig.{name}?", position)
    raise Fault(f"unknown function {shorten(name)}{_suggestion(name, [*FUNCTIONS, *LOOPS])}", position)


def check_method(name: str, position: int) -> None:
    if name not in _METHOD_NAMES:
        raise Fault(f"unknown method {shorten(name)}{_suggestion(name, _METHOD_NAMES)}", position)


def call_method(receiver: object, name: str, arguments: list[object], run: Run) -> object:
    method = METHODS.get(type(receiver), {}).get(name)
    if method is None:
        raise Fault(f"{describe(receiver)} has no method {name}")
    method.check_count(name, len(arguments))
    return method.call(name, arguments, run, receiver)


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name[:64], known, n=1, cutoff=0.8)
    return f"; did you mean {close[0]}?" if close else ""
