"""Success and failure conditions: label selectors whose keys are dotted paths into the object."""

from typing import Any

from tally_controller.lang import labels
from tally_controller.lang.gotext import to_json
from tally_executor.agents.orders import AgentError


class Conditions:
    def __init__(self, success: str, failure: str) -> None:
        self._success, self._failure = labels.parse(success), labels.parse(failure)

    def __bool__(self) -> bool:
        return bool(self._success or self._failure)

    def unmet(self, found: object) -> list[str]:
        """The parts of the success condition that do not hold. Raises if any part of the other does."""
        fields = {
            each.key: text
            for each in (*self._success, *self._failure)
            if (text := _text_at(found, each.key)) is not None
        }
        for each in self._failure:
            if each.holds(fields):
                raise AgentError(f"failure condition '{each}' evaluated true")
        return [
            f"{each} (it is {fields.get(each.key, 'not set')})"
            for each in self._success
            if not each.holds(fields)
        ]


def _text_at(value: Any, path: str) -> str | None:
    for key in path.split("."):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return "" if value is None else value if isinstance(value, str) else to_json(value)
