"""Runs `tally` as a user would, and looks for what it left behind."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from tests.support.installation import TALLY
from tests.support.waiting import until

HOSTILE = "a\0b\udcff\x1b]0;title\x07\x1b[2J[bold red]'\"\u202e\x9b"
"""NUL, a byte that is not UTF-8, terminal escapes, rich markup, quotes and a change of direction."""


def is_harmless(output):
    return all(line.isprintable() for line in output.split("\n"))


def bare_env(**variables):
    """Nothing of the developer's own set-up."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TALLY_", "KUBERNETES_"))}
    return inherited | {"KUBECONFIG": "/nonexistent", "TZ": "UTC"} | {k: str(v) for k, v in variables.items()}


def tally(*arguments, env=None, command=TALLY, **options):
    argv = [*command, *map(str, arguments)]
    return subprocess.run(argv, env=env or bare_env(), capture_output=True, text=True, check=False, **options)


def manifest(folder, spec, *others, **metadata):
    body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "spec": spec}
    path = folder / "workflow.yaml"
    path.write_text(yaml.safe_dump_all([*others, body | {"metadata": metadata or {"name": "wf"}}]))
    return path


class Running:
    def __init__(self, process, output):
        self.process, self._output = process, output

    @property
    def output(self):
        return self._output.read_text()

    def says(self, text):
        def said():
            ended = self.process.poll() is not None
            assert text in self.output or not ended, self.output
            return text in self.output

        until(said, f"the command to say {text!r}", 240)


@contextmanager
def running(folder, *arguments, env):
    """A command in the background, with both of its outputs in one file."""
    output = folder / "output"
    with output.open("w") as sink:
        # A shell that runs the tests in the background would have the command ignore Ctrl-C.
        argv = ["env", "--default-signal=INT", *TALLY, *map(str, arguments)]
        process = subprocess.Popen(argv, env=env, stdout=sink, stderr=sink)
    try:
        yield Running(process, output)
    finally:
        process.kill()
        process.wait()


def in_terminal(*arguments, env, rows=24, columns=100):
    """The exit code, and all that was sent to the terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    env = {k: v for k, v in env.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")} | {"TERM": "xterm"}
    process = subprocess.Popen(
        [*TALLY, *map(str, arguments)], env=env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    sent = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 65536):
            sent += chunk
    os.close(ours)
    return process.wait(), sent.decode()


def leftovers(temporary):
    """Of a command whose TMPDIR this was: its files, and the processes that name it."""
    found = [str(path) for path in temporary.iterdir()]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            argv = (process / "cmdline").read_bytes()
            if bytes(temporary) in argv + (process / "environ").read_bytes():
                found.append(argv)
    return found
