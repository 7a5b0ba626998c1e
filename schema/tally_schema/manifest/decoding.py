"""From parsed JSON or YAML to the structs, naming every wrong type and unknown field on the way."""

from typing import Any

import msgspec

from tally_schema.manifest.scalars import READERS, describe, mismatch
from tally_schema.manifest.shapes import CONTAINER_VARIANTS, Fields, parts
from tally_schema.manifest.workflows import Workflow, WorkflowSpec
from tally_schema.problems import FieldPath, Invalid, Problem, did_you_mean, quote

MAX_DEPTH = 100

# Looking for a near miss is slow, and nobody reads past this many.
_SUGGESTIONS = 100

_CONTAINERS = {"Container", *CONTAINER_VARIANTS}

# Go clients write these as `{}` when they are unset. Elsewhere, as in `suspend: {}`, `{}` means something.
_ALWAYS_WRITTEN = {"arguments", "inputs", "outputs", "metadata", "resources"}

# What Go makes of a null inside a list or a map. These also stand in for a value of the wrong type.
_ZERO = dict.fromkeys(READERS, 0) | {"string": "", "text": "", "quantity": "0", "boolean": False}

_SINGULAR_LOCKS = {"mutex": "mutexes", "semaphore": "semaphores"}


def decode_spec(raw: object) -> WorkflowSpec:
    """Reads a whole or partial spec. Raises `Invalid`, with paths that start at "spec"."""
    return msgspec.convert(normalise(raw, "WorkflowSpec", ("spec",)), WorkflowSpec)


def decode_workflow(raw: object) -> Workflow:
    """Reads a whole Workflow, WorkflowTemplate or ClusterWorkflowTemplate. Raises `Invalid`."""
    return msgspec.convert(normalise(raw, "Workflow", ()), Workflow)


def salvage_workflow(raw: object) -> tuple[Workflow, list[Problem]]:
    """Reads what it can, so that a linter can go on and find the other faults too. Never run the result."""
    decoder = _Decoder()
    return msgspec.convert(decoder.read(raw, "Workflow", ()), Workflow), decoder.problems


def normalise(raw: object, part: str, path: FieldPath) -> dict[str, Any]:
    """A checked copy of `raw` in which each setting has one spelling, and unset ones are absent."""
    decoder = _Decoder()
    value: dict[str, Any] = decoder.read(raw, part, path)
    if decoder.problems:
        raise Invalid(decoder.problems)
    return value


class _Decoder:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._parts = parts()

    def read(self, value: object, shape: str, path: FieldPath) -> Any:
        if reader := READERS.get(shape):
            scalar = _ZERO[shape] if value is None else reader(value)
            return self._refuse(path, mismatch(shape, value), shape) if scalar is None else scalar
        if len(path) > MAX_DEPTH:
            return self._refuse(path, f"is nested more than {MAX_DEPTH} levels deep", shape)
        if shape == "any":
            return self._any(value, path)
        if shape[0] == "[":
            return self._list([] if value is None else value, shape, path)
        return self._mapping({} if value is None else value, shape, path)

    def _any(self, value: object, path: FieldPath) -> Any:
        if value is None or isinstance(value, str | bool):
            return value
        shape = "[any]" if isinstance(value, list) else "{any}" if isinstance(value, dict) else "number"
        return self.read(value, shape, path)

    def _list(self, value: object, shape: str, path: FieldPath) -> Any:
        if not isinstance(value, list):
            return self._refuse(path, mismatch(shape, value), shape)
        inner = shape[1:-1]
        return [self.read(item, inner, (*path, index)) for index, item in enumerate(value)]

    def _mapping(self, value: object, shape: str, path: FieldPath) -> Any:
        if not isinstance(value, dict):
            return self._refuse(path, mismatch(shape, value), shape)
        for key in value:
            if not isinstance(key, str):
                return self._refuse(path, f"keys must be strings, but one is {describe(key)}", shape)
        if shape[0] == "{":
            inner = shape[1:-1]
            return {key: self.read(item, inner, (*path, key)) for key, item in value.items()}
        return self._part(value, shape, path)

    def _part(self, value: dict[str, object], name: str, path: FieldPath) -> dict[str, Any]:
        fields = self._parts[name]
        part: dict[str, Any] = {}
        for key, item in value.items():
            shape = fields.get(key)
            if shape is None:
                message = f"unknown field {quote(key)}{self._suggest(key, fields)}"
                self.problems.append(Problem((*path, key), message))
            elif shape == "string" and isinstance(item, str):
                if item or name not in _CONTAINERS or key == "source":
                    part[key] = item
            elif item is not None:
                read = self.read(item, shape, (*path, key))
                if read or key not in _ALWAYS_WRITTEN:
                    part[key] = read
        if name == "Synchronization":
            for singular, plural in _SINGULAR_LOCKS.items():
                if singular in part:
                    part[plural] = [*part.get(plural, ()), part.pop(singular)]
        return part

    def _suggest(self, key: str, fields: Fields) -> str:
        """A field one level down is the likelier meaning: most unknown fields are slips of indentation."""
        if len(self.problems) >= _SUGGESTIONS:
            return ""
        homes = [name for name, shape in fields.items() if key in self._parts.get(shape, ())]
        homes = [name for name in homes if name not in ("inline", "templateDefaults")]
        if homes:
            return f"; did you mean to put it under {' or '.join(map(quote, homes))}?"
        return did_you_mean(key, fields)

    def _refuse(self, path: FieldPath, message: str, shape: str) -> object:
        self.problems.append(Problem(path, message))
        return _ZERO.get(shape, [] if shape[0] == "[" else {})
