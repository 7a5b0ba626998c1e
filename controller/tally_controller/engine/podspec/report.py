"""Reads what the wrapper (tally_executor/wrap.sh) reports when a step's command has ended.

A report is a run of frames, each a line `KIND SIZE NAME` and then SIZE bytes. Its body is those frames,
gzipped and in base64. Main's termination message is the line `tallyflow-report/1 SIZE SHA256`, which
describes the body, and then the body if it fits. Unless it is tiny, the body also ends the helper's log.

A container of ours that moves artifacts reports in the same way, after a line that says why if it failed.
The helper's report then holds all of main's, and takes its place.

All of this comes from the step's own container, so none of it is trusted to be well formed or small.
"""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from msgspec import Struct

from tally_controller.engine.podspec.plan import HELPER, INIT, MAIN
from tally_executor.artifacts.contract import REPORT_MARK, Moved
from tally_schema.errors import TallyError

MAX_RESULT_BYTES = 256 * 1024
# For all of a step's parameters together. In base64 they stay under the 10 MiB at which a log is rotated.
MAX_PARAMETER_BYTES = 4 * 1024 * 1024
_MAX_FRAME_BYTES = MAX_PARAMETER_BYTES + 2 * MAX_RESULT_BYTES

_HEAD = re.compile(r"([0-9]{1,8}) ([0-9a-f]{64})\n?(.*)", re.DOTALL)
_FRAME = re.compile(rb"([a-z]+) ([0-9]{1,8}) ([!-~]*)\n")
_MOVED = re.compile(rb"([0-9]{1,18}) ([0-9a-f]{64})")
_BASE64 = re.compile(rb"^[A-Za-z0-9+/=]+$", re.MULTILINE)
_UNREADABLE = {
    "directory": "it is a directory",
    "special": "it is not a regular file",
    "unreadable": "the step's user could not read it",
    "oversize": f"a step's output parameters may hold {MAX_PARAMETER_BYTES:,} bytes in all",
}


class ReportError(TallyError):
    """The step ran, but its outputs cannot be had."""


class Report(Struct, frozen=True, kw_only=True):
    result: str | None = None
    parameters: dict[str, str] = {}
    """Only those whose file existed and was read."""
    unreadable: dict[str, str] = {}
    """Why each of the others that existed was not read."""
    interrupted: bool = False
    """The wrapper was told to stop while the command ran, so exit code 0 does not mean that it finished."""
    message: str = ""
    """The termination message that the command itself wrote, whose place the report took."""
    saved: dict[str, Moved] = {}
    """By artifact name. A container's log is `<container>-logs`."""
    folders: frozenset[str] = frozenset()
    """Those of `saved` that are objects beneath their key, and not one object at it."""
    loaded: dict[str, Moved] = {}
    failure: str = ""
    """Why an input, an upload or the command failed, in words fit to be the node's message."""


class InLog(Struct, frozen=True):
    """The report is in the helper's log. This is how to know it."""

    size: int
    sha256: str


def read_report(messages: Mapping[str, str]) -> Report | InLog | None:
    """Takes termination messages by container name. None means that none of them left a report."""
    # The kubelet puts the runtime's own message, if there is one, before the container's.
    marked = (messages[name] for name in (HELPER, MAIN, INIT) if REPORT_MARK in messages.get(name, ""))
    if not (message := next(marked, "")):
        return None
    text = message.partition(REPORT_MARK)[2]
    if text.startswith("failed"):
        raise ReportError("the executor could not save the step's outputs: is the node's disk full?")
    head = _HEAD.fullmatch(text)
    if head is None:
        raise _damaged("its first line is malformed")
    expected, body = InLog(int(head[1]), head[2]), head[3].encode(errors="replace")
    # The body is absent when it is large, and cut short when the pod has many containers.
    return expected if len(body) < expected.size else _unpack(expected, body)


def last_words(message: str) -> str:
    """What a container's termination message says to a person."""
    plain, marked, _ = message.partition(REPORT_MARK)
    try:
        report = read_report({MAIN: message}) if marked else None
    except ReportError:
        report = None
    return (report.failure or report.message if isinstance(report, Report) else "") or plain.strip()


def read_log(in_log: InLog, log: bytes) -> Report:
    # The log also has lines of progress, and for a log that is gone the kubelet may answer with a sentence.
    body = b"".join(_BASE64.findall(log))[-in_log.size :]
    if len(body) < in_log.size:
        raise ReportError(
            f"the step's outputs were lost: they were too large for a termination message, and the log of "
            f"container '{HELPER}' holds {len(body):,} of their {in_log.size:,} bytes. "
            "A log does not outlive its node, or the deletion of a running pod"
        )
    return _unpack(in_log, body)


def _unpack(expected: InLog, body: bytes) -> Report:
    if hashlib.sha256(body).hexdigest() != expected.sha256:
        raise _damaged("its checksum does not match")
    parameters, unreadable, others = {}, {}, {}
    moved: dict[str, dict[str, Moved]] = {"saved": {}, "loaded": {}}
    folders = set()
    for kind, name, content in _frames(_inflate(body)):
        if kind == "parameter":
            parameters[name] = _text(content.removesuffix(b"\n"))
        elif kind in _UNREADABLE:
            unreadable[name] = _UNREADABLE[kind]
        elif kind in moved and (fields := _MOVED.fullmatch(content)):
            moved[kind][name] = Moved(int(fields[1]), fields[2].decode())
        elif kind == "folder":
            folders.add(name)
        elif kind in ("result", "message", "interrupted", "failure"):
            others[kind] = content
        else:
            raise _damaged("it has a part of an unknown kind")
    result = others.get("result")
    return Report(
        result=None if result is None else _text(result.removesuffix(b"\n")[-MAX_RESULT_BYTES:]),
        parameters=parameters,
        unreadable=unreadable,
        interrupted="interrupted" in others,
        message=others.get("message", b"")[-4096:].decode(errors="replace").strip(),
        saved=moved["saved"],
        folders=frozenset(folders),
        loaded=moved["loaded"],
        failure=others.get("failure", b"")[:4096].decode(errors="replace").strip(),
    )


def _inflate(body: bytes) -> bytes:
    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        frames = inflater.decompress(base64.b64decode(body, validate=True), _MAX_FRAME_BYTES)
    except (ValueError, zlib.error) as error:
        raise _damaged("it cannot be decoded") from error
    if not inflater.eof:
        raise _damaged(f"it is cut short, or holds more than {_MAX_FRAME_BYTES:,} bytes")
    return frames


def _frames(data: bytes) -> Iterator[tuple[str, str, bytes]]:
    position = 0
    for _ in range(10_000):
        if position == len(data):
            return
        line = _FRAME.match(data, position)
        if line is None or (position := line.end() + int(line[2])) > len(data):
            raise _damaged("one of its parts is malformed")
        yield line[1].decode(), unquote(line[3].decode()), data[line.end() : position]
    raise _damaged("it has too many parts")


def _text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _damaged(why: str) -> ReportError:
    return ReportError(f"the report of the step's outputs is damaged: {why}")
