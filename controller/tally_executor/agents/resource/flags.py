"""The part of kubectl's command line that a `resource` template may use. Pure, so that lint can ask it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from tally_controller.lang import durations
from tally_controller.lang.errors import LangError
from tally_executor.agents.orders import AgentError
from tally_schema.problems import did_you_mean, quote

ACTIONS = ("get", "create", "apply", "delete", "replace", "patch")
PATCH_TYPES = {
    "strategic": "application/strategic-merge-patch+json",
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
}


class FlagError(AgentError):
    def __init__(self, index: int, reason: str) -> None:
        super().__init__(f"resource.flags[{index}]: {reason}")
        self.index, self.reason = index, reason


class _Flag(NamedTuple):
    actions: tuple[str, ...]
    choices: tuple[str, ...] = ()
    """A flag that has these stands alone for the first, and takes another only after `=`."""


_SWITCH = ("true", "false")
_FINDING, _SENDING = ("get", "delete"), ("create", "apply", "replace")
_FLAGS = {
    "--namespace": _Flag(ACTIONS),
    "--output": _Flag(ACTIONS),  # As in Argo, the step's own takes its place.
    "--selector": _Flag(_FINDING),
    "--field-selector": _Flag(_FINDING),
    "--ignore-not-found": _Flag(_FINDING, _SWITCH),
    "--validate": _Flag(_SENDING, ("strict", "true", "warn", "ignore", "false")),
    "--field-manager": _Flag((*_SENDING, "patch")),
    "--dry-run": _Flag((*_SENDING, "patch", "delete"), ("", "server", "none")),
    "--subresource": _Flag(("get", "replace", "patch")),
    "--server-side": _Flag(("apply",), _SWITCH),
    "--force-conflicts": _Flag(("apply",), _SWITCH),
    "--all": _Flag(("delete",), _SWITCH),
    "--cascade": _Flag(("delete",), ("background", "foreground", "orphan", "true", "false")),
    "--force": _Flag(("delete",), _SWITCH),
    "--grace-period": _Flag(("delete",)),
    "--now": _Flag(("delete",), _SWITCH),
    "--timeout": _Flag(("delete",)),
    "--wait": _Flag(("delete",), _SWITCH),
}
_SHORT = {"-n": "--namespace", "-l": "--selector", "-o": "--output"}


class Flags(Struct, frozen=True):
    words: list[str]
    """Those that are no flag: a type of object, and names."""
    options: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.options.get(name, "").strip()  # A selector of spaces would select everything.

    def on(self, name: str) -> bool:
        return self[name] == "true"

    @property
    def selects(self) -> bool:
        return bool(self["--selector"] or self["--field-selector"] or self.on("--all"))


def parse_flags(action: str, arguments: Sequence[str], *, pending: str | None = None) -> Flags:
    """Raises `FlagError`. Text that holds `pending` is still to be filled in, and is taken on trust."""
    flags = Flags([], {})
    remaining = enumerate(arguments)
    for index, argument in remaining:
        if not argument.startswith("-"):
            flags.words.append(argument)
            continue
        name, value = _split(argument)
        if pending and pending in name:
            continue
        if name not in _FLAGS or action not in _FLAGS[name].actions:
            known = [each for each, flag in _FLAGS.items() if action in flag.actions]
            advice = did_you_mean(name, known) or f"; it takes {', '.join(known)}"
            raise FlagError(index, f"the flag {quote(name)} is not supported for {action}{advice}")
        flags.options[name] = value = _implied(name, remaining, index) if value is None else value
        if not (pending and pending in value) and (reason := _fault(name, value)):
            raise FlagError(index, f"{name} {reason}, not {quote(value)}")
    return flags


def _split(argument: str) -> tuple[str, str | None]:
    if argument[:2] in _SHORT:
        return _SHORT[argument[:2]], argument[2:].removeprefix("=") if argument[2:] else None
    name, equals, value = argument.partition("=")
    return name, value if equals else None


def _implied(name: str, remaining: Iterator[tuple[int, str]], index: int) -> str:
    if choices := _FLAGS[name].choices:
        return choices[0]
    for _, value in remaining:
        return value
    raise FlagError(index, f"{name} needs a value")


def _fault(name: str, value: str) -> str:
    if (choices := list(filter(None, _FLAGS[name].choices))) and value not in choices:
        return f"takes {' or '.join(choices)}"
    if name == "--grace-period" and not (value == "-1" or (value.isdecimal() and len(value) < 10)):
        return "takes a number of seconds"
    if name == "--timeout":
        try:
            durations.parse_nanoseconds(value)
        except LangError:
            return "takes a duration, such as 90s"
    return ""
