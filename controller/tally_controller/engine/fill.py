"""Substitutes tags in the strings of a parsed manifest, so that no value can change its structure."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from tally_controller.lang import tags
from tally_controller.lang.context import Context, Searchable
from tally_controller.lang.errors import LangError
from tally_controller.lang.limits import Meter

T = TypeVar("T")
Variables = Mapping[str, object]

_ALWAYS_DATA = ("steps.", "tasks.", "workflow.outputs.", "workflow.failures", "lastRetry.")


def _from_a_sibling(name: str) -> bool:
    return name.startswith(("steps.", "tasks."))


class Scope(Searchable):
    """Layers of variables, the first of which wins.

    Argo substitutes in several passes, and manifests rely on it: an argument may be `{{pod.name}}`. So what a
    manifest wrote is read for tags again. What a step wrote is data, and stays text whatever it holds.
    """

    def __init__(
        self,
        layers: tuple[Variables, ...],
        now: datetime,
        seed: str,
        meter: Meter,
        data: frozenset[str] = frozenset(),
    ) -> None:
        self._layers = layers
        self._now = now
        self._seed = seed
        self._meter = meter
        self._data = data
        self._written: list[str] = []
        self.met_data = False
        """Whether the latest substitution used data that looks as if it held a tag."""

    @property
    def context(self) -> Context:
        return Context(self, self._now, self._seed, self._meter)

    def under(self, layer: Variables, seed: str = "", data: Iterable[str] = ()) -> "Scope":
        """`data` names the variables of the layer whose values came from steps."""
        return Scope(
            (layer, *self._layers), self._now, self._seed + seed, self._meter, self._data.union(data)
        )

    def fill(self, value: T, /) -> T:
        """A tag that names nothing here stays as it is: the template that is called may know it."""
        return self._filled(value, lambda _: False)

    def require(self, value: T, /) -> T:
        """Like `fill`, but a reference to a step, a task or the item must resolve: nothing later could."""
        return self._filled(value, lambda name: _from_a_sibling(name) or self._of_the_item(name))

    def complete(self, value: T, /) -> T:
        """Like `fill`, for a pod's template: a key of the loop's item must resolve."""
        return self._filled(value, self._of_the_item)

    def refill(self, text: str) -> str:
        """Fill a text that came from a value. Whatever it holds, that is no error."""
        with suppress(LangError):
            return self._substituted(text, lambda _: False)
        return text

    def _of_the_item(self, name: str) -> bool:
        return name.startswith("item.") and any("item" in layer for layer in self._layers)

    def _filled(self, value: T, strict: Callable[[str], bool]) -> T:
        def substitute(text: str) -> str:
            earlier, self.met_data = self.met_data, False
            filled = self._substituted(text, strict)
            if filled != text and "{{" in filled and not self.met_data:
                filled = self.refill(filled)
            self.met_data |= earlier
            return filled

        self.met_data = False
        filled: T = _walk(value, substitute)
        return filled

    def _substituted(self, text: str, strict: Callable[[str], bool]) -> str:
        self._written = [text]
        filled = tags.substitute(text, self.context, strict=strict)
        # A tag that no manifest wrote was decoded from data, or pieced together from it.
        if filled != text and "{{" in filled and not self.met_data:
            self.met_data = not _tags_in([filled]) <= _tags_in(self._written)
        return filled

    def __getitem__(self, name: str) -> object:
        for layer in self._layers:
            try:
                value = layer[name]
            except KeyError:
                continue
            if isinstance(value, str) and "{{" in value:
                self.met_data |= name in self._data or name.startswith(_ALWAYS_DATA)
                self._written.append(value)
            return value
        raise KeyError(name)

    def candidates(self, prefix: str) -> Iterator[str]:
        for layer in self._layers:
            yield from layer.candidates(prefix) if isinstance(layer, Searchable) else layer

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for layer in self._layers for name in layer))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _tags_in(texts: Iterable[str]) -> set[str]:
    return {part.partition("{{")[2] for text in texts for part in text.split("}}")[:-1] if "{{" in part}


def _walk(value: Any, substitute: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return substitute(value) if "{{" in value else value
    if not value:
        return value
    if isinstance(value, list):
        return [_walk(item, substitute) for item in value]
    if isinstance(value, dict):
        return {_walk(key, substitute): _walk(item, substitute) for key, item in value.items()}
    if isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_fields__, msgspec.structs.astuple(value), strict=True)
        return msgspec.structs.replace(
            value, **{name: _walk(item, substitute) for name, item in fields if item}
        )
    return value
