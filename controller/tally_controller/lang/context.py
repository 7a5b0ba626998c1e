"""What tags and expressions can see, and how they name it."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from tally_controller.lang.limits import Meter


class Searchable(Mapping[str, object]):
    """Variables that are too many to list whenever an expression misses one."""

    @abstractmethod
    def candidates(self, prefix: str) -> Iterable[str]:
        """Every name that starts with `prefix`, and perhaps others."""


@dataclass(frozen=True, slots=True)
class Context:
    """`variables` is flat, with dotted names. A value of None is declared but absent.

    `now` is the only clock and `seed` the only source of chance, so an evaluation can be repeated.
    """

    variables: Mapping[str, object]
    now: datetime
    seed: str
    meter: Meter = field(default_factory=Meter, compare=False)


@dataclass(frozen=True, slots=True)
class Reference:
    """A use of a variable. In an expression, `name` stops before the first computed key."""

    name: str
    position: int
    in_expression: bool = False
    optional: bool = False
