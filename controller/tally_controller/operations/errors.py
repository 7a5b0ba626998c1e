"""The ways in which an operation fails that a caller may want to tell apart."""

from tally_schema.errors import BadInput, TallyError


class NotFound(TallyError):
    """There is no such workflow, or only its history is left."""


class NoSuchSource(NotFound, BadInput):
    """There is no such template or CronWorkflow to submit from."""


class NameTaken(BadInput):
    """An object of that name exists."""


class WrongState(TallyError):
    """The workflow is in no state for this, as when it has ended, or has no such suspended step."""


class StillQueued(TallyError):
    """No controller answered in time. The command stays in the mailbox, and will be carried out."""
