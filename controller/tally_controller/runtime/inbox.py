"""What has reached a workflow and is not yet committed. Putting never blocks, and repeats take no room."""

from collections.abc import Hashable, Iterable
from itertools import islice
from time import monotonic

import msgspec

from tally_controller.engine.inputs import Input
from tally_controller.engine.observed import PodObject
from tally_controller.runtime.cursor import Ticket
from tally_ledger.gathering import Gathering


class Hint(msgspec.Struct, frozen=True):
    """Something about the Workflow object or a pod may have changed. Only a GET can tell."""

    namespace: str
    name: str
    node: str = ""
    """Empty for the Workflow object."""
    version: str = ""
    """What a watch or a list showed. Empty if it showed nothing at all."""
    listed: bool = False
    """A list's version may be older than ours and still be right, as after a restore of etcd."""
    uid: str = ""
    """Of what a list showed."""


class Letter(msgspec.Struct):
    content: Input | Hint | None
    tickets: list[Ticket] = []
    concludes: Hashable | None = None
    """The target of the effect that this is the result of."""
    at: float = msgspec.field(default_factory=monotonic)
    """When it was taken in. Only metrics read this."""

    def close(self) -> None:
        for ticket in self.tickets:
            ticket.close()


def stage(pod: PodObject) -> Hashable:
    """Observations of a pod in the same stage merge. A later one says all that the earlier one did."""
    ended = sum(each.state.terminated is not None for each in pod.status.container_statuses)
    marked = (
        pod.metadata.deletion_timestamp is not None or pod.status.condition("DisruptionTarget") is not None
    )
    return pod.metadata.uid, pod.status.phase, ended, marked


class Inbox:
    def __init__(self) -> None:
        self._letters: dict[Hashable, Letter] = {}
        self._gathering = Gathering()

    def __bool__(self) -> bool:
        return bool(self._letters)

    def arrivals(self) -> list[float]:
        return [letter.at for letter in self._letters.values()]

    def put(self, key: Hashable, letter: Letter) -> None:
        if earlier := self._letters.get(key):
            letter.tickets, letter.at = merge_tickets(earlier.tickets, letter.tickets), earlier.at
        self._letters[key] = letter
        self._gathering.grew(len(self._letters))

    async def gather(self) -> None:
        await self._gathering.wait(len(self._letters))

    def take(self, most: int) -> dict[Hashable, Letter]:
        self._gathering.left(min(most, len(self._letters)))
        return {key: self._letters.pop(key) for key in list(islice(self._letters, most))}

    def put_back(self, taken: dict[Hashable, Letter]) -> None:
        """After a failed commit: ahead of what has come since."""
        newer, self._letters = self._letters, taken
        for key, letter in newer.items():
            self.put(key, letter)


def merge_tickets(earlier: list[Ticket], newer: Iterable[Ticket]) -> list[Ticket]:
    """An earlier ticket holds its cursor further back, so it serves for a later one too."""
    for ticket in newer:
        if ticket.covered_by(earlier):
            ticket.close()
        else:
            earlier.append(ticket)
    return earlier
