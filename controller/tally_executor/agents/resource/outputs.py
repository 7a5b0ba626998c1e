"""Output parameters, read from an object by JSONPath or by jq."""

from pathlib import Path
from typing import Any

import jq

from tally_controller.lang.errors import LangError
from tally_controller.lang.gotext import to_json
from tally_controller.lang.jsonpath.kubectl import Template
from tally_executor.agents.orders import AgentError, Output


class Reader:
    """Made before the step acts, so that a mistake in a filter leaves nothing behind."""

    def __init__(self, output: Output) -> None:
        self._output = output
        try:
            self._program = jq.compile(output.jq_filter) if output.jq_filter else Template(output.json_path)
        except (ValueError, LangError) as error:
            raise self._failure(error) from None

    def value(self, found: dict[str, Any] | None) -> str:
        if found is None:
            return self._output.default
        try:
            if isinstance(self._program, Template):
                return self._program.render(found)
            # As kubectl prints it: with its keys in order, and without the record of who set which field.
            metadata = {key: value for key, value in found["metadata"].items() if key != "managedFields"}
            results = self._program.input_text(to_json(found | {"metadata": metadata})).all()
            return "\n".join(each if isinstance(each, str) else to_json(each) for each in results).strip()
        except (ValueError, LangError) as error:
            raise self._failure(error) from None

    def save(self, found: dict[str, Any] | None) -> None:
        # The executor drops one final newline.
        Path(self._output.file).write_bytes(f"{self.value(found)}\n".encode(errors="replace"))

    def _failure(self, error: Exception) -> AgentError:
        return AgentError(f"output parameter '{self._output.name}': {error}")
