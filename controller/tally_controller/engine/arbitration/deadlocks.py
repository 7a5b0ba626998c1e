"""Waits that would last for ever.

Only a nested claim can cause one, since only it waits while other locks are held. If the locks that it needs
are held by those who wait for it in turn, it is a deadlock, and one claim is denied. If they are only set
aside for such a waiter, the queue's order is at fault, and the nested claim goes first.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tally_controller.engine.arbitration.board import Board
from tally_ledger.queues import Nested, Verdict, Waiter

_MOST_LINKS = 8
"""Of a cycle, how many are spelt out."""


def untangle(board: Board, nested: Sequence[Nested], given: Sequence[Verdict]) -> list[Verdict]:
    """At most one verdict, since it changes what the others wait for."""
    answered = {each.waiter for each in given}
    waits = sorted((each for each in nested if each.waiter not in answered), key=lambda n: n.waiter.place)
    if deadlocked := _stuck(board, waits, in_order=False):
        cycle = _cycle(board, deadlocked)
        return [Verdict(cycle[0][0].waiter, _spelt_out(cycle))]
    taken = Counter(lock for each in given if not each.denial for lock in each.waiter.locks)
    for wait in _stuck(board, waits, in_order=True):
        if all(board.free(lock) > taken[lock] for lock in wait.waiter.locks):
            return [Verdict(wait.waiter)]
    return []


def _stuck(board: Board, waits: Sequence[Nested], *, in_order: bool) -> list[Nested]:
    """Begins by assuming that none can go on, and strikes out those that can until no more do."""
    hopeful: set[Waiter] = set()
    waiters = {each.waiter for each in waits}.union(*board.reserved.values() if in_order else ())
    while True:
        stuck = [each for each in waits if each.waiter not in hopeful]
        still = _exhausted(board, stuck)
        if in_order:
            pinned = _pinned(stuck)
            still |= {
                lock
                for lock, reserved in board.reserved.items()
                if reserved and pinned[lock] == board.queues[lock].held and hopeful.isdisjoint(reserved)
            }
        found = {
            waiter
            for waiter in waiters - hopeful
            if all(lock not in still or board.has_place(waiter, lock) for lock in waiter.locks)
        }
        if not found:
            return stuck
        hopeful |= found


def _pinned(stuck: Sequence[Nested]) -> Counter[str]:
    """For each lock, how many of its holders cannot release it."""
    holders = {(each.waiter.stream, holder): locks for each in stuck for holder, locks in each.keeps.items()}
    return Counter(lock for locks in holders.values() for lock in locks)


def _exhausted(board: Board, stuck: Sequence[Nested]) -> set[str]:
    """The locks with every place pinned. A limit of 0 is an operator's pause, and no deadlock."""
    return {lock for lock, count in _pinned(stuck).items() if 0 < board.sizes.get(lock, 0) <= count}


def _cycle(board: Board, stuck: Sequence[Nested]) -> list[tuple[Nested, str]]:
    """Each wait with the lock that the next one keeps from it. The last in the queue's order comes first."""
    exhausted = _exhausted(board, stuck)
    keepers: defaultdict[str, list[Nested]] = defaultdict(list)
    for each in stuck:
        for lock in {lock for locks in each.keeps.values() for lock in locks}:
            keepers[lock].append(each)
    path: list[tuple[Nested, str]] = []
    places: dict[Waiter, int] = {}
    wait = stuck[-1]
    while wait.waiter not in places:
        lock = min(exhausted.intersection(wait.waiter.locks))
        places[wait.waiter] = len(path)
        path.append((wait, lock))
        wait = keepers[lock][-1]
    cycle = path[places[wait.waiter] :]
    last = max(range(len(cycle)), key=lambda place: cycle[place][0].waiter.place)
    return cycle[last:] + cycle[:last]


def _spelt_out(cycle: Sequence[tuple[Nested, str]]) -> str:
    home = cycle[0][0].namespace

    def who(wait: Nested) -> str:
        # The message is read in the denied workflow's namespace, whose users may not see the others.
        if wait.namespace != home:
            return f"a step in namespace {wait.namespace}"
        return wait.node if wait.node == wait.workflow else f"{wait.node} of {wait.workflow}"

    links = [
        f"waits for {lock}, which is held until {who(following)} has run"
        for (_, lock), (following, _) in zip(cycle, (*cycle[1:], cycle[0]), strict=True)
    ]
    rest = f"; and so on, through {len(links):,} waits in all" if len(links) > _MOST_LINKS else ""
    return f"deadlock: {who(cycle[0][0])} {'; that '.join(links[:_MOST_LINKS])}{rest}"
