"""Errors that a person can act on. The command prints them as one sentence, with no traceback."""


class TallyError(Exception):
    """Says what is wrong, where, and what to do about it."""

    exit_code = 1


class BadInput(TallyError):
    """A manifest, flag or setting that cannot be used."""

    exit_code = 2
