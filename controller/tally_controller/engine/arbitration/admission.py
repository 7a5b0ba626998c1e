"""Which queued workflows may start."""

from collections import Counter, deque
from collections.abc import Mapping
from datetime import datetime

from tally_ledger.queues import DEPTH, Queue, Verdict
from tally_schema.settings import Settings


def admit(queues: Mapping[str, Queue], already: Mapping[str, int], settings: Settings) -> list[Verdict]:
    """By priority. Among equals, a place goes to the namespace that runs the fewest, and then to the one that
    has gone longest without one. Both mappings are by namespace."""
    running = Counter(already)
    fronts = {namespace: deque(queue.front) for namespace, queue in queues.items()}
    served = {namespace: queue.served for namespace, queue in queues.items()}

    def rank(namespace: str) -> tuple[int, int, int, datetime, int]:
        head = fronts[namespace][0]
        return -head.priority, running[namespace], served[namespace], head.since, head.number

    admitted: list[Verdict] = []
    # Beyond DEPTH, the rightful next one may be a waiter that the survey does not show.
    while len(admitted) < DEPTH and _below(running.total(), settings.parallelism):
        able = [
            namespace
            for namespace, front in fronts.items()
            if front and _below(running[namespace], settings.namespace_parallelism)
        ]
        if not able:
            break
        namespace = min(able, key=rank)
        admitted.append(Verdict(fronts[namespace].popleft()))
        running[namespace] += 1
        served[namespace] = max(served.values()) + 1
    return admitted


def _below(count: int, limit: int) -> bool:
    return not limit or count < limit
