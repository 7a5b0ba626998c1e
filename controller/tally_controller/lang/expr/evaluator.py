"""Walks a parsed expression, paying a step for each node."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr import library, members, nodes, operators
from tally_controller.lang.expr.function import describe
from tally_controller.lang.expr.loops import LOOPS, Elements
from tally_controller.lang.expr.operators import is_nil, truth
from tally_controller.lang.expr.run import Run
from tally_controller.lang.expr.variables import UNKNOWN
from tally_controller.lang.go.numbers import MAX_INT


class Missing(Fault):
    """The expression cannot go on without this variable."""

    def __init__(self, name: str, position: int) -> None:
        super().__init__(f"unknown name {name}", position)
        self.name = name


class Evaluator:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._budget = run.budget
        self._locals: dict[str, object] = {}

    def value(self, node: nodes.Node) -> Any:
        try:
            self._budget.spend(1)
            return _HANDLERS[type(node)](self, node)
        except Fault as fault:
            raise fault.at(node.position) from None

    def _literal(self, node: nodes.Literal) -> object:
        return node.value

    def _local(self, node: nodes.Local) -> object:
        return self._locals[node.name]

    def _array(self, node: nodes.Array) -> object:
        return list(map(self.value, node.elements))

    def _map(self, node: nodes.Map) -> object:
        result: dict[str, object] = {}
        for key_node, value_node in node.pairs:
            if not isinstance(key := self.value(key_node), str):
                raise Fault(f"a key must be a string, not {describe(key)}", key_node.position)
            self._budget.read(key)
            result.setdefault(key, self.value(value_node))
        return result

    def _unary(self, node: nodes.Unary) -> object:
        return operators.unary(node.operator, self.value(node.operand))

    def _choice(self, node: nodes.Choice) -> object:
        for condition, result in node.branches:
            if truth(self.value(condition)):
                return self.value(result)
        return self.value(node.otherwise)

    def _block(self, node: nodes.Block) -> object:
        for name, statement in node.statements:
            result = self.value(statement)
            if name is not None:
                self._locals[name] = result
        return result

    def _chain(self, node: nodes.Chain) -> object:
        left = self.value(node.first)
        for position, operator, operand, negated in node.links:
            try:
                self._budget.spend(1)
                if operator in ("&&", "||"):
                    left = self._logical(left, operand, decisive=operator == "||")
                elif operator == "??":
                    left = self.value(operand) if is_nil(left) else left
                elif operator == "|":
                    left = _HANDLERS[type(operand)](self, operand, left)
                else:
                    left = operators.binary(operator, left, self.value(operand), self._budget)
                    left = not left if negated else left
            except Fault as fault:
                raise fault.at(position) from None
        return left

    def _logical(self, left: object, right: nodes.Node, *, decisive: bool) -> object:
        # expr folds `x || false` to `x` before it runs, so Argo lets `x` be anything there.
        if isinstance(right, nodes.Literal) and isinstance(right.value, bool):
            return decisive if right.value == decisive else left
        return left if truth(left) == decisive else self.value(right)

    def _call(self, node: nodes.Call, *piped: object) -> object:
        return node.function.call(node.name, [*piped, *map(self.value, node.arguments)], self._run)

    def _loop(self, node: nodes.Loop, *piped: object) -> object:
        values, *options = chain(piped, map(self.value, node.arguments))
        if not isinstance(values, list | bytes):
            raise Fault(f"{node.name}: argument 1 must be of type list, not {describe(values)}")

        def body(index: int, accumulator: object) -> object:
            if node.body is None:
                self._budget.spend(1)
                return values[index]
            self._locals.update({"#": values[index], "#index": index, "#acc": accumulator})
            return self.value(node.body)

        outer = {name: self._locals.get(name) for name in ("#", "#index", "#acc")}
        elements = Elements(values if isinstance(values, list) else list(values), body, self._budget)
        result = LOOPS[node.name].run(elements, *options)
        self._locals.update(outer)
        return result

    def _variable(self, node: nodes.Variable) -> object:
        path, keys = list(node.root), []
        for step in node.steps:
            if not isinstance(step, nodes.Member):
                break
            keys.append(key := self.value(step.key))
            if not isinstance(key, str):
                break
            path.append(key)
        value, used = self._run.variables.resolve(path)
        taken = used - len(node.root)
        if value is UNKNOWN:
            # The last part of a name may be unknown and reads as nil; any other part needs `?.` after it.
            if taken == 0 or (taken < len(node.steps) and not node.steps[taken].optional):
                raise Missing(".".join(path), node.position)
            return None
        return self._follow(value, node.steps[taken:], keys[taken:])

    def _access(self, node: nodes.Access) -> object:
        return self._follow(self.value(node.base), node.steps, ())

    def _follow(self, value: object, steps: Sequence[nodes.Step], keys: Sequence[object]) -> object:
        """`keys` are those of the first steps that have been evaluated already."""
        for index, step in enumerate(steps):
            if step.optional and is_nil(value):
                return None
            try:
                if isinstance(step, nodes.Member):
                    key = keys[index] if index < len(keys) else self.value(step.key)
                    value = members.member(value, key, self._budget)
                elif isinstance(step, nodes.Slice):
                    start = 0 if step.start is None else self.value(step.start)
                    end = MAX_INT if step.end is None else self.value(step.end)
                    self._budget.spend(1)
                    value = members.sliced(value, start, end, self._budget)
                elif isinstance(step, nodes.Method):
                    arguments = list(map(self.value, step.arguments))
                    value = library.call_method(value, step.name, arguments, self._run)
            except Fault as fault:
                raise fault.at(step.position) from None
        return value


_HANDLERS: dict[type, Callable[..., object]] = {
    nodes.Literal: Evaluator._literal,
    nodes.Local: Evaluator._local,
    nodes.Array: Evaluator._array,
    nodes.Map: Evaluator._map,
    nodes.Unary: Evaluator._unary,
    nodes.Choice: Evaluator._choice,
    nodes.Block: Evaluator._block,
    nodes.Chain: Evaluator._chain,
    nodes.Call: Evaluator._call,
    nodes.Loop: Evaluator._loop,
    nodes.Variable: Evaluator._variable,
    nodes.Access: Evaluator._access,
}
