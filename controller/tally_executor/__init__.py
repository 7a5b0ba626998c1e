"""What runs inside a step's pod: scripts for a static busybox, and Python for what a shell cannot do.

The scripts travel in the pod's spec rather than in the executor's image, so a pod always runs the scripts of
the controller that built it, whichever image it is given.
"""

from pathlib import Path


def script(*names: str) -> str:
    """The text of each `<name>.sh`, less its comment lines and indentation, since each pod stores a copy."""
    text = "".join(Path(__file__).with_name(f"{name}.sh").read_text("utf-8") for name in names)
    return "".join(f"{line}\n" for line in map(str.strip, text.splitlines()) if line and line[0] != "#")
