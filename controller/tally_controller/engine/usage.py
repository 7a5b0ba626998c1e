"""`resourcesDuration` and `estimatedDuration`: what a run used, and how long its family's last one took."""

import json
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from tally_ledger.model import FactKind, Node
from tally_ledger.state import State

ASSUMED = {"cpu": "100m", "memory": "100Mi"}
_UNITS = {"memory": 100 * 2**20, "storage": 10 * 2**30, "ephemeral-storage": 10 * 2**30}
_SUFFIXES = {
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{letter: Decimal(1000) ** power for power, letter in enumerate("num kMGTPE", -3) if power},
}


def of_pod(node: Node) -> dict[str, int]:
    """Argo's measure, of the main container: seconds of one CPU, of 100Mi of memory, and so on."""
    pod = node.pod
    if pod is None or pod.start is None or pod.end is None:
        return {}
    seconds = max(0, int((pod.end.at - pod.start.at).total_seconds()))
    return {
        name: int(_quantity(amount) * seconds / _UNITS.get(name, 1))
        for name, amount in (ASSUMED | pod.requests).items()
    }


def total(nodes: Iterable[Node]) -> dict[str, int]:
    used: Counter[str] = Counter()
    for node in nodes:
        used.update(of_pod(node))
    return dict(sorted(used.items()))


def under(state: State, node: Node) -> dict[str, int]:
    inside, stack = [], [node.id]
    while stack:
        inside.append(state.nodes[stack.pop()])
        stack += state.members(inside[-1].id)
    return total(inside)


def estimates(state: State) -> dict[str, int]:
    """Seconds, by what follows the workflow's name in a node's."""
    found: dict[str, int] = json.loads(next(iter(state.texts(FactKind.ESTIMATE).values()), "") or "{}")
    return found


@lru_cache(maxsize=256)
def _quantity(text: str) -> Decimal:
    """Only of a pod that ran. The API server allows spaces around it, and reads no digits as zero."""
    text = text.strip()
    suffix = next((each for each in _SUFFIXES if text.endswith(each)), "")
    try:
        return Decimal(text.removesuffix(suffix)) * _SUFFIXES.get(suffix, 1)
    except InvalidOperation:
        return Decimal(0)
