from pathlib import Path

from tally_schema.errors import TallyError

WAYS_ON = "either use sudo on Linux, or pass --context to `tally run` with a cluster of your own (kind, say)"


class SandboxError(TallyError):
    """The sandbox cannot be installed, started or reached."""


def last_lines(output: str | Path, count: int = 8) -> str:
    """The end of a program's output, indented to follow a sentence."""
    text = output.read_text(errors="replace") if isinstance(output, Path) else output
    return "".join(f"\n    {line[:400]}" for line in text.strip().splitlines()[-count:])
