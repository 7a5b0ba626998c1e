"""Who gets a lock or is admitted next, and whose claim is denied. `runtime/arbiter.py` carries it out."""

from collections.abc import Callable

from tally_controller.engine.arbitration import admission, deadlocks
from tally_controller.engine.arbitration.board import Board, Limit
from tally_ledger.queues import LockKind, Queue, Ruling, Survey, parts
from tally_schema.problems import quote
from tally_schema.settings import Settings

__all__ = ["Limit", "judge"]


def judge(survey: Survey, settings: Settings, configured: Callable[[str], Limit]) -> Ruling:
    """`configured` gives the limit of a semaphore that is kept in a ConfigMap."""
    entrances: dict[str, Queue] = {}
    queues: dict[str, Queue] = {}
    limits: dict[str, Limit] = {}
    sizes: dict[str, int | None] = {}
    for lock, queue in sorted(survey.queues.items()):
        namespace, kind, name = parts(lock)
        if kind == LockKind.ADMISSION:
            entrances[namespace] = queue
            sizes[lock] = settings.namespace_parallelism or None
            continue
        queues[lock] = queue
        if kind == LockKind.CONFIG_MAP:
            limit = limits[lock] = configured(lock)
            if isinstance(limit, int):
                sizes[lock] = limit
        elif kind == LockKind.DATABASE:
            limits[lock] = _unset(namespace, name) if queue.size is None else queue.size
        else:
            limits[lock] = 1

    board = Board(queues, limits)
    verdicts = board.verdicts()
    verdicts += deadlocks.untangle(board, survey.nested, verdicts)
    verdicts += admission.admit(entrances, survey.running, settings)
    changed = {lock: size for lock, size in sizes.items() if size != survey.queues[lock].size}
    return Ruling(round=survey.round, verdicts=verdicts, sizes=changed)


def _unset(namespace: str, key: str) -> str:
    return (
        f"the database semaphore {quote(key)} has no limit in namespace {namespace}: "
        "set one with `tally locks limit`"
    )
