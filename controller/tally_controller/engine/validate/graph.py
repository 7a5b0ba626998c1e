"""The dependencies among a DAG's tasks or a set's containers, as a graph."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from tally_schema.problems import bare

_CYCLE_SHOWN = 12


class Graph:
    def __init__(self, dependencies: dict[str, dict[str, None]]) -> None:
        """Each task's direct dependencies, as an ordered set. Each of them must be a task too."""
        self._dependencies = dependencies
        self._order: list[str] = []
        self.cycle: list[str] = []
        """Empty, or tasks of which each depends on the next, with the first one again at the end."""
        try:
            self._order = list(TopologicalSorter(dependencies).static_order())
        except CycleError as error:
            self.cycle = error.args[1][::-1]

    def objection(self) -> str:
        """For a graph with a cycle."""
        cycle = self.cycle
        shown = cycle if len(cycle) <= _CYCLE_SHOWN else [*cycle[: _CYCLE_SHOWN - 2], "...", cycle[-1]]
        return f"dependency cycle: {' -> '.join(map(bare, shown))}"

    def depends_on(self, task: str, other: str) -> bool:
        """Directly or not. Only for a graph with no cycle."""
        if other in self._dependencies[task]:
            return True
        return bool(self._ancestors[task] >> self._positions[other] & 1)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {task: position for position, task in enumerate(self._order)}

    @cached_property
    def _ancestors(self) -> dict[str, int]:
        """Sets of positions, as bits: a chain of 10,000 tasks then takes 6 MB, not gigabytes."""
        ancestors: dict[str, int] = {}
        for task in self._order:
            bits = 0
            for dependency in self._dependencies[task]:
                bits |= ancestors[dependency] | 1 << self._positions[dependency]
            ancestors[task] = bits
        return ancestors
