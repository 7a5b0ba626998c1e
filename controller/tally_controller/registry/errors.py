"""Why an image's entrypoint could not be had."""

from tally_schema.errors import TallyError


class LookupFailed(TallyError):
    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        """Whether the same look-up may well succeed later."""


class AccessDenied(LookupFailed):
    """The registry refused this login, and might accept another."""
