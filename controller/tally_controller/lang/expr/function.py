"""A function that expressions can call, with its signature and its cost."""

from collections.abc import Callable
from typing import Any

from tally_controller.lang.errors import Fault, LangError, shorten
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go.time import Duration, Time, Zone
from tally_controller.lang.gotext import NilList, TextMap, scalar, type_name

_TYPES: dict[str, tuple[type, ...]] = {
    "any": (),
    "string": (str,),
    "int": (int,),
    "number": (int, float),
    "bool": (bool,),
    "list": (list, NilList),
    "map": (dict, TextMap),
    "time": (Time,),
    "duration": (Duration,),
    "zone": (Zone,),
}


class Function:
    """`signature` names the arguments' types, as in `"run string int? any*"`.

    `?` marks an optional argument and `*` any number of them. A leading `run` passes the Run too.
    A call pays for reading its arguments: not the lists and maps if it is `shallow`, and a step more
    for each character if it is `slow`.
    """

    def __init__(
        self, signature: str, body: Callable[..., object], *, shallow: bool = False, slow: bool = False
    ) -> None:
        words = signature.split()
        self._takes_run = words[:1] == ["run"]
        del words[: self._takes_run]
        self._kinds = [word.rstrip("?*") for word in words]
        self._fewest = sum(word.isalpha() for word in words)
        self._most = None if signature.endswith("*") else len(words)
        self._body, self._shallow, self._slow = body, shallow, slow

    def check_count(self, name: str, count: int, position: int | None = None) -> None:
        if count >= self._fewest and (self._most is None or count <= self._most):
            return
        if self._most is None:
            wanted = f"at least {self._fewest}"
        else:
            wanted = str(self._most) if self._fewest == self._most else f"{self._fewest} to {self._most}"
        noun = "argument" if wanted in ("1", "at least 1") else "arguments"
        raise Fault(f"{name} takes {wanted} {noun}, not {count}", position)

    def call(self, name: str, arguments: list[Any], run: Run, *receiver: object) -> object:
        run.budget.spend(2)
        for index, argument in enumerate(arguments):
            kind = self._kinds[min(index, len(self._kinds) - 1)]
            if kind != "any" and type(argument) not in _TYPES[kind]:
                raise Fault(f"{name}: argument {index + 1} must be of type {kind}, not {describe(argument)}")
            if not self._shallow or isinstance(argument, str):
                run.budget.read(argument)
            if self._slow and isinstance(argument, str):
                run.budget.spend(len(argument))
        try:
            result = self._body(*([run] if self._takes_run else []), *receiver, *arguments)
        except (Fault, LangError) as error:
            raise Fault(f"{name}: {error.message}") from None
        if not self._shallow:
            run.budget.keep(result)
        return result


def describe(value: object) -> str:
    """A value's type for a message, and the value too if it is a plain one."""
    if value is None or isinstance(value, list | dict):
        return "nil" if value is None else "a list" if isinstance(value, list) else "a map"
    shown = repr(shorten(value, 40)) if isinstance(value, str) else shorten(scalar(value), 40)
    return f"{type_name(value)} {shown}"
