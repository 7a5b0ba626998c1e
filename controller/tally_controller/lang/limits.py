"""Every bound on what a manifest can make these languages do. docs/expressions.md lists them."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

from tally_controller.lang.errors import Fault, LangError

MAX_EXPRESSION = 64 * 1024
MAX_CONDITION = 1024 * 1024  # `when` holds substituted outputs, and `depends` can name a whole DAG
MAX_WHEN_TOKENS = 20_000
MAX_PATTERN = 16 * 1024
MAX_NESTING = 64
MAX_VALUE_NESTING = 100
MAX_TAG_NESTING = 8
MAX_STEPS = 1_000_000
MAX_MEMORY = 64 * 1024 * 1024

_ELEMENT_BYTES = 32
_ELEMENTS_PER_STEP = 2
_CHARACTERS_PER_STEP = 64
# The longest source that each cache takes, and how many it keeps.
_CACHE_TIERS = ((512, 4096), (8192, 256), (MAX_CONDITION, 8))

T = TypeVar("T")


class Budget:
    """What one call may still spend. Steps stand in for time, so the verdict is the same on any machine."""

    __slots__ = ("memory", "steps")

    def __init__(self) -> None:
        self.steps: float = MAX_STEPS
        self.memory = MAX_MEMORY

    def spend(self, steps: float) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Fault(f"evaluation takes more than {MAX_STEPS:,} steps; do this work in a script")

    def afford(self, size: int) -> None:
        """Refuses, before it is built, a value that could not be kept."""
        if size > self.memory:
            raise Fault(f"evaluation needs more than {MAX_MEMORY >> 20} MiB; do this work in a script")

    def make_list(self, length: int) -> None:
        """Pays ahead for a list whose length is out of proportion to what it is made from."""
        self.afford(length * _ELEMENT_BYTES)
        self.spend(max(length, 0) / _ELEMENTS_PER_STEP)

    def keep(self, value: object) -> None:
        """Charges for a value just built. Nothing is refunded."""
        if isinstance(value, str | bytes):
            size = len(value)
        elif isinstance(value, list | dict):
            size = len(value) * _ELEMENT_BYTES
        else:
            return
        self.afford(size)
        self.memory -= size

    def read(self, value: object, depth: int = 0) -> None:
        """Charges for one walk over a value.

        A list that holds another one twice is small in memory and doubles with each level when it is
        compared or printed, so whatever walks a value pays here first.
        """
        if isinstance(value, str | bytes):
            self.spend(len(value) / _CHARACTERS_PER_STEP)
        elif isinstance(value, list | dict):
            if depth >= MAX_VALUE_NESTING:
                raise Fault(f"a value is nested more than {MAX_VALUE_NESTING} levels deep")
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            characters = 0
            for part in parts:
                if type(part) is str:
                    characters += len(part)
                elif type(part) is not int and type(part) is not float:
                    self.read(part, depth + 1)
            steps = 1 + len(parts) / _ELEMENTS_PER_STEP + characters / _CHARACTERS_PER_STEP
            # Printing copies a part once for each level around it.
            self.spend(steps * max(1, depth / 4))


class Meter:
    """Adds up the work of many calls, for a caller that must stop in time to let others run."""

    __slots__ = ("steps",)

    def __init__(self) -> None:
        self.steps = 0.0

    def add(self, budget: Budget | None, characters: int = 0) -> None:
        if budget is not None:
            self.steps += MAX_STEPS - budget.steps
            characters += MAX_MEMORY - budget.memory
        self.steps += characters / _CHARACTERS_PER_STEP


def check_length(what: str, source: str, limit: int) -> None:
    if len(source) > limit:
        raise LangError(f"{what} is longer than {limit:,} characters", limit, source)


def cached(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Remembers many short sources and a few long ones, which bounds the cache in bytes as well."""
    tiers = [(longest, lru_cache(maxsize=entries)(parse)) for longest, entries in _CACHE_TIERS]

    @wraps(parse)
    def remembered(source: str) -> T:
        for longest, cache in tiers:
            if len(source) <= longest:
                return cache(source)
        return parse(source)

    return remembered
