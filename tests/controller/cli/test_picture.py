"""What `tally get`, `run` and `logs` make of retries, queues and nodes that are not plain pods."""

from tally_controller.cli import picture
from tally_controller.cli.pod_logs import LogPrinter
from tally_controller.cli.progress import _line
from tests.support.reruns import assorted, awaiting_retry, retried


def shown(play):
    lines = [*picture.heading(play.state, play.now), *picture.tree(play.state, play.now, None, pods=False)]
    return "\n".join(" ".join(line.plain.split()) for line in lines)


def test_a_retry_shows_its_run_its_queue_and_what_it_kept():
    text = shown(awaiting_retry())
    assert "Status: Pending (queued, run 2)\nWaiting: Waiting for default/Mutex/all lock." in text
    assert "✔ fetch work 10s kept from run 1" in text
    lines = [line[9:] for line in map(_line, retried().entries) if line]
    assert lines[lines.index("Retried: a new run begins") + 1] == "Waiting for default/Mutex/all lock."


def test_daemons_memo_hits_containers_and_artifacts_stand_out():
    play = assorted().advance(5)
    assert all(
        each in shown(play) for each in ("daemon, ready at 10.0.0.7", "from the cache results", "first")
    )
    assert "Clean-up: deleting artifacts" in shown(play.advance(30))
    assert "wrote out (deleted)" in shown(play.advance())


def logged(play, wanted=None, container=None):
    printer = LogPrinter(None, play.state, wanted, container, None, False)
    nodes = [entry.node for entry in play.entries if entry.node]
    return [(node.plan.call, node.run) for node in printer._newly_started(nodes)]


def test_logs_are_of_each_container_of_a_set_and_of_the_pods_that_a_retry_left():
    play = assorted().advance()
    assert [name for name, _ in logged(play)] == ["db", "first", "main", "ask", "write"]
    assert logged(play, "first") == logged(play, "set", "first") == [("first", 1)]
    assert logged(retried()) == [("fetch", 1), ("test", 2), ("ship", 2)]
