"""What others may ask of a workflow's owner, through the mailbox."""

import msgspec

from tally_ledger.model import Phase


class Resume(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """End Suspend nodes: those with this id, name or display name, or all of them."""

    node: str = ""
    selector: str = ""
    """Argo's node field selector, which they must match too."""
    phase: Phase = Phase.SUCCEEDED
    """With `Running`, they only take the outputs."""
    message: str = ""
    outputs: dict[str, str] = {}


class Recover(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """The workflow's object is missing, and one with this UID has been made in its place."""

    uid: str
    missing_pods: dict[str, str] = {}
    """The pods that are missing too: UID by node id."""
    rerun: bool = False
    """Run again the steps whose pods went missing with no result on record."""


class Retry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """Run a finished workflow's failed steps again, and what follows them."""

    selector: str = ""
    restart_successful: bool = False
    parameters: dict[str, str] = {}
    uid: str = ""
    """Of an object that has been made in place of one that is gone."""


class Attest(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """Put on record who carried out an operation on the object, where a label could only claim it."""

    operation: str


class Grant(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """From the arbiter: the claim has all its locks."""

    holder: str
    ticket: int


class Deny(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """From the arbiter: the claim can never have them."""

    holder: str
    ticket: int
    reason: str


Command = Resume | Recover | Retry | Attest | Grant | Deny


class Unreadable(msgspec.Struct, frozen=True):
    """In place of a command that this version does not know."""

    reason: str


class Mail(msgspec.Struct, frozen=True, kw_only=True):
    id: int
    stream: str
    actor: str
    command: Command | Unreadable
