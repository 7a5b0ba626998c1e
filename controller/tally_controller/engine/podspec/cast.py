"""The part that each container plays, kept in an annotation so that a pod can be judged by itself."""

from collections.abc import Mapping

import msgspec

from tally_controller.engine.podspec.plan import MAIN

_ANNOTATION = "tallyflow.dev/containers"


class Cast(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    members: dict[str, list[str]] = {}
    """A containerSet's containers, each with its dependencies."""
    sidecars: list[str] = []
    """The manifest's own. One that a webhook injects is not among them."""
    saves: bool = False
    """The helper uploads artifacts or logs, so the step fails if it does."""

    @property
    def steps(self) -> list[str]:
        """The containers that do the step's work."""
        return list(self.members) or [MAIN]

    @property
    def stoppable(self) -> list[str]:
        """Those that the helper stops: once the work is done, or once a member has failed."""
        return [*self.members, *self.sidecars]

    def annotations(self) -> dict[str, str]:
        return {} if self == Cast() else {_ANNOTATION: msgspec.json.encode(self).decode()}

    @staticmethod
    def of(annotations: Mapping[str, str]) -> "Cast":
        try:
            return msgspec.json.decode(annotations.get(_ANNOTATION, "{}"), type=Cast)
        except msgspec.DecodeError:
            return Cast()
