"""A parsed expression. Whatever can repeat without brackets is a tuple, so only nesting makes depth."""

from dataclasses import dataclass
from typing import NamedTuple

from tally_controller.lang.expr.function import Function


@dataclass(frozen=True, slots=True)
class Node:
    position: int


@dataclass(frozen=True, slots=True)
class Literal(Node):
    value: object


@dataclass(frozen=True, slots=True)
class Local(Node):
    """A name bound by `let`, or one of `#`, `#index` and `#acc`."""

    name: str


@dataclass(frozen=True, slots=True)
class Array(Node):
    elements: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Map(Node):
    pairs: tuple[tuple[Node, Node], ...]


@dataclass(frozen=True, slots=True)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True, slots=True)
class Call(Node):
    name: str
    function: Function
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Loop(Node):
    """A built-in such as `filter`, whose `body` runs once for each element of its first argument."""

    name: str
    arguments: tuple[Node, ...]
    body: Node | None


class Link(NamedTuple):
    """After `|`, the operand is a Call or a Loop that lacks its first argument."""

    position: int
    operator: str
    operand: Node
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Chain(Node):
    """Operators applied from left to right."""

    first: Node
    links: tuple[Link, ...]


@dataclass(frozen=True, slots=True)
class Step:
    position: int
    optional: bool


@dataclass(frozen=True, slots=True)
class Member(Step):
    key: Node


@dataclass(frozen=True, slots=True)
class Slice(Step):
    start: Node | None
    end: Node | None


@dataclass(frozen=True, slots=True)
class Method(Step):
    name: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Access(Node):
    base: Node
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Variable(Node):
    """A name and all that follows it, kept together so that `a.b.c` is one look-up. `$env` has no root."""

    root: tuple[str, ...]
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Choice(Node):
    """`if` and `?:`. The first branch whose condition holds gives the value."""

    branches: tuple[tuple[Node, Node], ...]
    otherwise: Node


@dataclass(frozen=True, slots=True)
class Block(Node):
    """Statements, each with the name that `let` binds it to, if any. The last gives the value."""

    statements: tuple[tuple[str | None, Node], ...]


class Use(NamedTuple):
    """A variable as it is written. `??` and `?.` excuse all but its first `required` parts."""

    position: int
    path: tuple[str, ...]
    required: int
    optional: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Program(NamedTuple):
    root: Node
    uses: tuple[Use, ...]
