"""What a container of ours has moved, and why it failed, in the format of podspec/report.py."""

import base64
import gzip
import hashlib
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from tally_executor.artifacts.contract import REPORT_MARK, Moved, TransferError

_LONGEST_FAILURE = 700
_LONGEST_MESSAGE = 4096
_LINE = 8000


class Outcome:
    def __init__(self) -> None:
        self.frames = b""
        self.failure = ""
        self.secondary = False
        """The step itself did not succeed, so our failure must not take the place of its own message."""

    def record(self, kind: str, name: str, moved: Moved) -> None:
        print(f"{kind} '{name}': {moved.size:,} bytes, sha256 {moved.digest}")
        self.frames += _frame(kind, name, f"{moved.size} {moved.digest}")

    def record_folder(self, name: str) -> None:
        self.frames += _frame("folder", name, "")

    def fail(self, why: str) -> None:
        """The first failure is the one reported. All are in the log."""
        if why := why.encode(errors="replace").decode():
            print(why)
            self.failure = self.failure or textwrap.shorten(why, _LONGEST_FAILURE, placeholder="...")

    @contextmanager
    def attempting(self, what: str) -> Iterator[None]:
        try:
            yield
        except (TransferError, OSError) as error:
            self.fail(f"{what}: {error}")
        except Exception as error:  # Whatever a library raises, the step must say why it ended.
            self.fail(f"{what}: {type(error).__name__}: {error}")

    def report(self) -> tuple[str, str]:
        """The termination message, and the lines for the log in case that is too small or is cut."""
        frames = self.frames + (
            _frame("failure", "-", self.failure) if self.failure and not self.secondary else b""
        )
        body = base64.b64encode(gzip.compress(frames, 6)).decode()
        head = f"{REPORT_MARK}{len(body)} {hashlib.sha256(body.encode()).hexdigest()}\n"
        head = f"{self.failure}\n{head}" if self.failure else head
        fits = len(head.encode()) + len(body) <= _LONGEST_MESSAGE
        lines = "".join(f"{body[start : start + _LINE]}\n" for start in range(0, len(body), _LINE))
        return head + body if fits else head, lines if len(head) + len(body) > 700 else ""


def _frame(kind: str, name: str, text: str) -> bytes:
    content = text.encode()
    return f"{kind} {len(content)} {quote(name, safe='')}\n".encode() + content
