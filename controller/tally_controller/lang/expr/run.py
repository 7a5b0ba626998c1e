"""What the expressions of one call share: its variables, budget, clock and source of chance."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from itertools import count

from tally_controller.lang.context import Context
from tally_controller.lang.expr.variables import Variables
from tally_controller.lang.go.strings import to_bytes
from tally_controller.lang.go.time import Time
from tally_controller.lang.limits import Budget


class Run:
    """`text` is the whole of what the caller gave. It salts the seed, so other texts draw other values."""

    def __init__(self, context: Context, text: str) -> None:
        self.budget = Budget()
        self.variables = Variables(context.variables, self.budget)
        self._context = context
        self._text = text

    @cached_property
    def now(self) -> Time:
        return Time.from_datetime(self._context.now)

    def random_below(self, bound: int) -> int:
        self.budget.spend(2)
        return next(self._draws) % bound

    @cached_property
    def _draws(self) -> Iterator[int]:
        key = sha256(to_bytes(self._context.seed)).digest() + sha256(to_bytes(self._text)).digest()
        return (int.from_bytes(sha256(key + index.to_bytes(8)).digest()) for index in count())
