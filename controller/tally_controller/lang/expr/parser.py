"""expr-lang's grammar. Names of functions and counts of arguments are checked here, before any run."""

from collections.abc import Iterator

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.expr import library, nodes
from tally_controller.lang.expr.lexer import Kind, Token, tokenize
from tally_controller.lang.expr.loops import LOOPS
from tally_controller.lang.expr.nodes import Link, Literal, Node, Program, Step, Use
from tally_controller.lang.limits import MAX_EXPRESSION, MAX_NESTING, cached

_ORDERINGS = ("<", "<=", ">", ">=")
_NEGATABLE = ("in", "matches", "contains", "startsWith", "endsWith")
_LEVELS = (
    ("|",),
    ("||", "or"),
    ("&&", "and"),
    ("==", "!=", "not", *_ORDERINGS, *_NEGATABLE),
    ("..",),
    ("+", "-"),
    ("*", "/", "%"),
    ("**", "^"),
    ("??",),
)
_INFIX = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
# The loosest operator that a prefix takes into its operand: `-2 ** 2` is -4.
_PREFIX = {"not": _INFIX["*"], "!": _INFIX["*"], "-": _INFIX["**"], "+": _INFIX["**"]}
_SPELLINGS = {"or": "||", "and": "&&", "^": "**", "not": "!"}
_CONSTANTS = {"true": True, "false": False, "nil": None}


@cached
def parse(source: str) -> Program:
    if len(source) > MAX_EXPRESSION:
        raise Fault(f"the expression is longer than {MAX_EXPRESSION:,} characters", 0)
    parser = _Parser(source)
    root = parser.block()
    if parser.token.kind is not Kind.END:
        raise parser.expected("an operator or the end")
    return Program(root, tuple(sorted(parser.uses)))


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = tokenize(source)
        self.token = next(self._tokens)
        self.uses: list[Use] = []
        self._locals: list[str] = []
        self._pointers: tuple[str, ...] = ()
        self._depth = 0

    def block(self) -> Node:
        position, outer = self.token.position, len(self._locals)
        statements: list[tuple[str | None, Node]] = []
        while True:
            if self._take("let"):
                statements.append(self._binding())
                continue
            statements.append((None, self._expression()))
            if not self._take(";") or self.token.kind is Kind.END:
                break
        del self._locals[outer:]
        return statements[0][1] if len(statements) == 1 else nodes.Block(position, tuple(statements))

    def _binding(self) -> tuple[str, Node]:
        name = self._name()
        if name.text in self._locals:
            raise Fault(f"cannot redeclare variable {shorten(name.text)}", name.position)
        self._expect("=")
        value = self._expression()
        self._expect(";")
        self._locals.append(name.text)
        return name.text, value

    def _expression(self) -> Node:
        self._descend()
        position, branches = self.token.position, []
        while not self._at("let", "if"):
            node = self._chain(0)
            if not self._take("?"):
                break
            branches.append((node, node if self._at(":") else self._expression()))
            self._expect(":")
        else:
            node = self.block() if self._at("let") else self._if()
        self._depth -= 1
        return nodes.Choice(position, tuple(branches), node) if branches else node

    def _if(self) -> Node:
        position, branches = self.token.position, []
        while self._take("if"):
            branches.append((self._expression(), self._braced()))
            self._expect("else")
        return nodes.Choice(position, tuple(branches), self._braced())

    def _braced(self) -> Node:
        self._expect("{")
        node = self.block()
        self._expect("}")
        return node

    def _chain(self, lowest: int) -> Node:
        unguarded = len(self.uses)
        first, links = self._operand(), list[Link]()
        while self.token.kind is Kind.SYMBOL and _INFIX.get(self.token.text, -1) >= lowest:
            if links and links[-1].operator == "??" and not self._at("??", "|"):
                message = f"{self.token.text} and ?? cannot be mixed; put one of them in parentheses"
                raise Fault(message, self.token.position)
            if self._at("??"):
                self.uses[unguarded:] = [
                    Use(use.position, use.path, 1, True) for use in self.uses[unguarded:]
                ]
                unguarded = len(self.uses)
            links += self._links()
        return nodes.Chain(first.position, first, tuple(links)) if links else first

    def _links(self) -> Iterator[Link]:
        negated = self._take("not")
        if negated and not self._at(*_NEGATABLE):
            raise self.expected(f"one of {', '.join(_NEGATABLE)}")
        token = self._advance()
        operator = _SPELLINGS.get(token.text, token.text)
        if operator == "|":
            yield Link(token.position, operator, self._call(self._name(), piped=1))
            return
        right = self._nested(_INFIX[operator] + (operator != "**"))
        yield Link(token.position, operator, right, negated)
        # `a < b < c` means `a < b && b < c`.
        while operator in _ORDERINGS and self._at(*_ORDERINGS):
            token, left = self._advance(), right
            right = self._nested(_INFIX[operator] + 1)
            comparison = nodes.Chain(token.position, left, (Link(token.position, token.text, right),))
            yield Link(token.position, "&&", comparison)

    def _nested(self, lowest: int) -> Node:
        self._descend()
        node = self._chain(lowest)
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        token = self.token
        if self._at(*_PREFIX):
            self._advance()
            operator = _SPELLINGS.get(token.text, token.text)
            return nodes.Unary(token.position, operator, self._nested(_PREFIX[token.text]))
        if token.kind is Kind.NUMBER:
            return Literal(token.position, self._advance().value)
        if token.kind is not Kind.NAME:
            base = self._primary()
        elif self._advance().text in _CONSTANTS:
            return Literal(token.position, _CONSTANTS[token.text])
        elif self._at("("):
            base = self._call(token)
        elif token.text in self._locals:
            base = nodes.Local(token.position, token.text)
        elif token.text == "sprig":
            self._expect(".")
            base = self._call(token._replace(text=f"sprig.{self._property().text}"))
        else:
            return self._variable(token)
        return _accessed(base, self._steps())

    def _primary(self) -> Node:
        position = self.token.position
        if self.token.kind in (Kind.STRING, Kind.BYTES):
            return Literal(position, self._advance().value)
        if self.token.kind is Kind.POINTER or (self._at(".") and self._pointers):
            name = "#" if self._at(".") else self._advance().text
            if name not in self._pointers:
                raise Fault(f"{shorten(name)} has no meaning here", position)
            return nodes.Local(position, name)
        if self._take("::"):
            return self._call(self._name())
        if self._take("["):
            return nodes.Array(position, tuple([self._expression() for _ in self._items("]")]))
        if self._take("{"):
            return nodes.Map(position, tuple([self._pair() for _ in self._items("}")]))
        if not self._take("("):
            raise self.expected("a value")
        node = self.block()
        self._expect(")")
        return node

    def _pair(self) -> tuple[Node, Node]:
        token = self.token
        if token.kind in (Kind.NAME, Kind.NUMBER, Kind.STRING):
            self._advance()
            key: Node = Literal(token.position, token.value if token.kind is Kind.STRING else token.text)
        elif self._at("("):
            key = self._expression()
        else:
            raise self.expected("a name, a string, a number or an expression in parentheses as a key")
        self._expect(":")
        return key, self._expression()

    def _variable(self, name: Token) -> Node:
        root = () if name.text == "$env" else (name.text,)
        steps, path, required = self._steps(), list(root), None
        for step in steps:
            if step.optional and required is None:
                required = max(len(path) - 1, len(root))
            key = step.key if isinstance(step, nodes.Member) else None
            if not isinstance(key, Literal) or not isinstance(key.value, str):
                break
            path.append(key.value)
        if path:
            optional = required is not None
            self.uses.append(
                Use(name.position, tuple(path), len(path) if required is None else required, optional)
            )
        return nodes.Variable(name.position, root, steps)

    def _steps(self) -> tuple[Step, ...]:
        steps: list[Step] = []
        while self._at(".", "?.", "["):
            token = self._advance()
            optional = token.text == "?."
            if token.text == "[" or (optional and self._take("[")):
                steps.append(self._subscript(token.position, optional))
                continue
            name = self._property()
            if self._at("("):
                library.check_method(name.text, name.position)
                steps.append(nodes.Method(name.position, optional, name.text, self._arguments()))
            else:
                steps.append(nodes.Member(name.position, optional, Literal(name.position, name.text)))
        return tuple(steps)

    def _subscript(self, position: int, optional: bool) -> Step:
        start = None if self._at(":") else self._expression()
        if start is not None and self._take("]"):
            return nodes.Member(position, optional, start)
        if not self._take(":"):
            raise self.expected("]")
        end = None if self._at("]") else self._expression()
        self._expect("]")
        return nodes.Slice(position, optional, start, end)

    def _call(self, name: Token, piped: int = 0) -> Node:
        if name.text in LOOPS:
            return self._loop(name, piped)
        function = library.find(name.text, name.position)
        arguments = self._arguments()
        function.check_count(name.text, piped + len(arguments), name.position)
        return nodes.Call(name.position, name.text, function, arguments)

    def _loop(self, name: Token, piped: int) -> Node:
        loop, arguments, body = LOOPS[name.text], list[Node](), None
        self._expect("(")
        for index, _ in enumerate(self._items(")"), piped):
            if index != 1:
                arguments.append(self._expression())
                continue
            outer, self._pointers = self._pointers, loop.pointers
            body = self._braced() if self._at("{") else self._expression()
            self._pointers = outer
        if piped + len(arguments) + (body is not None) not in loop.counts:
            raise Fault(f"{name.text} takes {' or '.join(map(str, loop.counts))} arguments", name.position)
        return nodes.Loop(name.position, name.text, tuple(arguments), body)

    def _arguments(self) -> tuple[Node, ...]:
        self._expect("(")
        return tuple([self._expression() for _ in self._items(")")])

    def _items(self, closer: str) -> Iterator[None]:
        """Yields where each item of a list begins. A comma may follow the last."""
        while not self._take(closer):
            yield
            if not self._take(",") and not self._at(closer):
                raise self.expected(f"a comma or {closer}")

    def _name(self) -> Token:
        if self.token.kind is not Kind.NAME:
            raise self.expected("a name")
        return self._advance()

    def _property(self) -> Token:
        return (
            self._advance() if self.token.kind is Kind.SYMBOL and self.token.text.isalpha() else self._name()
        )

    def _descend(self) -> None:
        if self._depth > MAX_NESTING:
            raise Fault(f"the expression is nested more than {MAX_NESTING} levels deep", self.token.position)
        self._depth += 1

    def _advance(self) -> Token:
        token, self.token = self.token, next(self._tokens)
        return token

    def _at(self, *symbols: str) -> bool:
        return self.token.kind is Kind.SYMBOL and self.token.text in symbols

    def _take(self, symbol: str) -> bool:
        if found := self._at(symbol):
            self._advance()
        return found

    def _expect(self, symbol: str) -> None:
        if not self._take(symbol):
            raise self.expected(symbol)

    def expected(self, what: str) -> Fault:
        found = "the end" if self.token.kind is Kind.END else shorten(self.token.text, 40)
        return Fault(f"expected {what}, found {found}", self.token.position)


def _accessed(base: Node, steps: tuple[Step, ...]) -> Node:
    # Parentheses do not end the reach of `?.`.
    if isinstance(base, nodes.Variable):
        return nodes.Variable(base.position, base.root, base.steps + steps)
    if isinstance(base, nodes.Access):
        return nodes.Access(base.position, base.base, base.steps + steps)
    return nodes.Access(base.position, base, steps) if steps else base
