"""What one watch's client has been told, and so what a new version of a workflow is to it."""

from datetime import datetime

from tally_controller.server.feed import LATENESS
from tally_ledger.model import Workflow
from tally_ledger.search import Search


class Audience:
    def __init__(self, search: Search, uid: str = "", listed_at: datetime | None = None) -> None:
        """With a `uid` it watches that workflow alone. With `listed_at` it has a list of that time."""
        self._search = search
        self._uid = uid
        self._listed_at = listed_at
        self._heard: dict[str, int] = {}
        self._matching: set[str] = set()

    def __len__(self) -> int:
        return len(self._heard)

    def tell(self, workflow: Workflow) -> str:
        """ADDED, MODIFIED, DELETED, or nothing."""
        stream, listed_at = workflow.stream, self._listed_at
        if self._uid not in ("", stream, workflow.object.uid) or workflow.seq <= self._heard.get(stream, 0):
            return ""
        is_new, self._heard[stream] = stream not in self._heard, workflow.seq
        # Whoever waits for one that is already deleted learns how it ended.
        matches = self._search.matches(workflow) and (not workflow.gone or bool(self._uid and is_new))
        matched = stream in self._matching
        (self._matching.add if matches else self._matching.discard)(stream)
        if is_new and listed_at:
            if workflow.updated_at < listed_at - LATENESS:
                return ""
            # We cannot know in which phase the list had it, so it may hear of the end of one that it lacks.
            matched = workflow.created_at < listed_at and self._search.at_any_stage().matches(workflow)
        if matches:
            return "MODIFIED" if matched else "ADDED"
        return "DELETED" if matched else ""
