"""The executor's scripts, run as the commands of a built pod, but as local processes."""

import base64
import os
import random
import re
import signal
import subprocess
import sys
import time

import pytest

import tally_executor
from tally_controller.engine.podspec import HELPER, INIT, InLog, Report, ReportError, read_log, read_report
from tally_controller.sandbox.system_packages import system_programs
from tests.support.pod_plans import container, outputs, pod_for

KIB = 1024


class Step:
    def __init__(self, folder, busybox, command, /, *, capture=True, env=None, role="", **paths):
        self.folder, self.busybox, self.message = folder / "executor", busybox, folder / "message"
        self.folder.mkdir()
        self.message.touch()
        main = {
            "image": "any",
            "command": [word.replace("$", "$$") for word in command],
            "terminationMessagePath": str(self.message),
        }
        self.pod = pod_for({"container": main, "outputs": outputs(**paths)}, capture_result=capture)
        subprocess.run(self.argv(INIT), check=True)
        (self.folder / "main.role").write_text(role)
        self.process = subprocess.Popen(
            self.argv("main"),
            env=env or {"PATH": os.defpath},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=_default_signals,  # noqa: PLW1509
        )

    def argv(self, name):
        return [
            self.busybox
            if word == "/bin/busybox"
            else word.replace("/var/run/tallyflow", str(self.folder)).replace("$$", "$")
            for word in container(self.pod, name)["command"]
        ]

    def finish(self, stdin=b""):
        self.stdout, self.stderr = self.process.communicate(stdin, timeout=60)
        self.code = self.process.returncode
        self.inline = read_report({"main": self.message.read_text()})
        self.log = subprocess.run(self.argv(HELPER), capture_output=True, check=True, timeout=60).stdout
        self.report = read_log(self.inline, self.log) if isinstance(self.inline, InLog) else self.inline
        return self


def _default_signals():
    for each in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(each, signal.SIG_DFL)


@pytest.fixture(scope="module")
def busybox():
    return system_programs().busybox


@pytest.fixture
def start(tmp_path, busybox):
    return lambda *command, **options: Step(tmp_path, busybox, command, **options)


@pytest.fixture
def shell(start):
    return lambda script, **options: start("sh", "-c", script, **options)


def test_stdout_is_the_result_and_still_reaches_the_log(shell):
    step = shell("echo one; echo noise >&2; echo two; echo").finish()
    assert (step.code, step.stdout, step.stderr) == (0, b"one\ntwo\n\n", b"noise\n")
    assert step.inline == Report(result="one\ntwo\n")
    assert step.log == b""


def test_stdout_is_kept_only_when_asked_for(shell):
    step = shell("echo hello; printf 'v\\n\\n' > out", capture=False, value="out").finish()
    assert (step.stdout, step.report) == (b"hello\n", Report(parameters={"value": "v\n"}))


@pytest.mark.parametrize(
    ("script", "code"), [("exit 37", 37), ("exit 255", 255), ("kill -SEGV $$", 139), ("kill -KILL $$", 137)]
)
def test_the_exit_code_and_outputs_of_a_failure_are_kept(shell, script, code):
    step = shell(f"ulimit -c 0; echo so far; {script}").finish()
    assert (step.code, step.stderr, step.report) == (code, b"", Report(result="so far"))


def test_a_missing_command_exits_127_even_if_busybox_has_it(start):
    step = start("echo", "hello", env={"PATH": "/nowhere"}).finish()
    assert (step.code, step.stderr) == (127, b"tallyflow: echo: command not found in PATH\n")


def test_the_images_own_program_is_run_from_a_folder_with_any_name(start, tmp_path):
    folder = tmp_path / "a=b *"
    folder.mkdir()
    (folder / "echo").write_text('#!/bin/sh\nprintf "mine:"; printf "[%s]" "$@"')
    (folder / "echo").chmod(0o755)
    step = start("echo", "", "a b", "*", "$HOME", "-n", "x\ny", env={"PATH": f"/nowhere:{folder}"}).finish()
    assert step.report.result == "mine:[][a b][*][$HOME][-n][x\ny]"


def test_the_environment_arrives_exactly(start):
    ours = re.findall(r"\b([a-z]+)=", tally_executor.script("wrap"))
    shells = ["IFS", "PPID", "OPTIND", "PS1", "PS4", "RANDOM", "LINENO", "HOSTNAME", "OLDPWD", "_"]
    env = {name: f"{name} 'x' $(y)\n" for name in (*ours, *shells, "a.b", "1st", "-u", "x;exit", "PLAIN")}
    env |= {"EMPTY": "", "OPTIND": "7"}
    step = start("/usr/bin/env", "-0", env=env).finish()
    assert dict(entry.split("=", 1) for entry in step.stdout.decode().split("\0")[:-1]) == env


def test_the_command_gets_stdin_and_no_stray_descriptor_or_ignored_signal(shell):
    step = shell("cat; ls /proc/$$/fd; grep SigIgn /proc/$$/status").finish(b"typed\n")
    *rest, ignored = step.report.result.split()
    assert rest == ["typed", "0", "1", "2", "SigIgn:"]
    # Signals 32 and 33 are the C library's own. It may ignore them in what it spawns, and lets nobody reset
    # them.
    assert int(ignored, 16) & ~(0b11 << 31) == 0


@pytest.mark.parametrize(
    ("name", "interrupted"), [("TERM", True), ("INT", True), ("QUIT", True), ("HUP", True), ("USR1", False)]
)
def test_a_signal_reaches_the_commands_handler(start, name, interrupted):
    program = (
        "import os, signal, time\n"
        f"signal.signal(signal.SIG{name}, lambda *_: (open('out', 'w', 1).write('saved\\n'), os._exit(42)))\n"
        "print('ready', flush=True)\n"
        "for _ in range(600): time.sleep(0.1)"
    )
    step = start(sys.executable, "-Sc", program, value="out")
    assert step.process.stdout.readline() == b"ready\n"
    step.process.send_signal(signal.Signals[f"SIG{name}"])
    assert step.finish().code == 42
    assert step.report == Report(result="ready", parameters={"value": "saved"}, interrupted=interrupted)


def test_a_stop_reaches_what_a_script_waits_for_and_marks_exit_0(shell):
    step = shell("trap 'exit 0' TERM; sh -c 'echo ready; exec sleep 100'")
    step.process.stdout.readline()
    step.process.terminate()
    assert (step.finish().code, step.report.interrupted) == (0, True)


def test_a_stop_at_any_moment_of_the_start_is_obeyed_and_reported(tmp_path, busybox):
    for round_ in range(60):
        (folder := tmp_path / str(round_)).mkdir()
        step = Step(folder, busybox, ["sleep", "100"])
        while not (step.folder / "main.running").exists():
            assert step.process.poll() is None
        time.sleep(round_ * 0.00005)
        step.process.terminate()
        assert (step.finish().code, step.report) == (143, Report(result="", interrupted=True))


def test_a_background_process_that_holds_stdout_does_not_hang_the_step(shell):
    step = shell("sleep 100 & echo done").finish()
    assert (step.code, step.report.result) == (0, "done")


def test_a_slow_log_cuts_nothing_even_beside_a_process_that_left_the_group(shell, tmp_path):
    # More than two pipes hold and less than three: the command ends, and `tee` is still held up.
    script = "setsid sh -c 'read -r _ <release' & seq 28000; seq 28000 >&2"
    os.mkfifo(tmp_path / "release")
    step = shell(script, role="log=$own.log")
    with (tmp_path / "release").open("w"):
        with pytest.raises(subprocess.TimeoutExpired):
            step.process.wait(6)
        step.finish()
    whole = "".join(f"{number + 1}\n" for number in range(28000))
    assert (step.code, step.report.result) == (0, whole[:-1])
    assert step.stdout == step.stderr == whole.encode()
    assert (step.folder / "main.log").stat().st_size == 2 * len(whole)


def test_output_that_has_to_be_cut_off_fails_the_step(shell):
    step = shell("seq 22000", role="stall=1")
    assert step.process.wait(60) == 64
    assert "output was cut off" in step.finish().report.message


def test_a_result_is_the_last_256_kib(shell):
    step = shell("seq 700000").finish()
    assert len(step.stdout) > 4_000_000
    assert step.report.result == step.stdout[:-1][-256 * KIB :].decode()


@pytest.mark.parametrize("size", [0, 300, 2800, 2950, 3100, 256 * KIB, 4096 * KIB])
def test_any_bytes_come_back_unchanged(start, tmp_path, size):
    content = random.Random(size).randbytes(size).replace(b"\n", b"\0")
    (tmp_path / "-a $b").write_bytes(content)
    step = start("true", capture=False, **{"odd name\n": "-a $b"}).finish()
    assert step.report.parameters["odd name\n"].encode(errors="surrogateescape") == content
    assert step.message.stat().st_size <= 4096
    assert isinstance(step.inline, InLog) == (size > 2900)


def test_a_message_that_the_kubelet_cut_short_is_found_in_the_log(shell):
    text = base64.b64encode(random.Random(1).randbytes(1500)).decode()
    step = shell(f"echo {text}").finish()
    cut = read_report({"main": step.message.read_text()[:768]})
    assert isinstance(cut, InLog)
    assert read_log(cut, step.log) == step.inline == Report(result=text)


def test_each_file_that_cannot_be_a_parameter_has_its_reason(shell):
    script = "mkdir folder; mkfifo pipe; head -c 3000000 /dev/zero > big; echo v > good; ln -s good link"
    paths = {"missing": "no", "folder": "folder", "pipe": "pipe", "one": "big", "two": "big", "link": "link"}
    report = shell(script, **paths).finish().report
    assert report.parameters == {"one": "\0" * 3_000_000, "link": "v"}
    assert report.unreadable == {
        "folder": "it is a directory",
        "pipe": "it is not a regular file",
        "two": "a step's output parameters may hold 4,194,304 bytes in all",
    }


def test_the_commands_own_termination_message_is_kept(shell):
    assert shell("printf 'out of beans' > message; exit 1").finish().report.message == "out of beans"


def test_a_report_that_cannot_be_saved_is_an_error_and_keeps_the_exit_code(shell):
    step = shell("mkdir executor/main.draft; exit 3")
    with pytest.raises(ReportError, match="could not save"):
        step.finish()
    assert step.code == 3


def test_the_helper_outlives_a_stop_and_ends_when_the_wrapper_is_killed(shell):
    step = shell("echo ready; exec cat", capture=False, value="out")
    step.process.stdout.readline()
    helper = subprocess.Popen(step.argv(HELPER))
    with pytest.raises(subprocess.TimeoutExpired):
        helper.wait(0.5)
    helper.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        helper.wait(0.3)
    step.process.kill()
    assert helper.wait(60) == 0
    assert step.finish().report is None
