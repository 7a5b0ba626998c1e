"""What people do to workflows. The command and the server both call these.

Each takes the database, the cluster, a namespace and a name, and touches nothing outside that namespace. The
name may also be `@latest` or a stream's id. `actor` is someone whom the caller has authenticated; None
stands for the database login. Errors are those of `errors.py`, `BadInput`, or the cluster's `Refused`.
"""

from tally_controller.operations.errors import NameTaken, NoSuchSource, NotFound, StillQueued, WrongState
from tally_controller.operations.finding import Body, find_object, find_state
from tally_controller.operations.linting import lint
from tally_controller.operations.options import SubmitOptions
from tally_controller.operations.rerunning import preview_retry, resubmit, retry
from tally_controller.operations.steering import delete, resume, set_node, stop, suspend, terminate
from tally_controller.operations.submitting import submit, submit_from

__all__ = [
    "Body",
    "NameTaken",
    "NoSuchSource",
    "NotFound",
    "StillQueued",
    "SubmitOptions",
    "WrongState",
    "delete",
    "find_object",
    "find_state",
    "lint",
    "preview_retry",
    "resubmit",
    "resume",
    "retry",
    "set_node",
    "stop",
    "submit",
    "submit_from",
    "suspend",
    "terminate",
]
