"""Several replicas: they divide the work, and survive one another's deaths and freezes."""

import signal
from collections import Counter

from tests.support.databases import new_database
from tests.support.manifests import call, simulated_step, spec, steps
from tests.support.pgbouncer import pgbouncer
from tests.support.waiting import until

COUNT = 12
TWO_STEPS = spec(
    steps(call("a", "held"), call("b")), simulated_step("held", hold=True), simulated_step("work")
)


def two_busy_replicas(installation, **settings):
    first, second = (
        installation.start(replica_name=name, request_seconds=5, **settings) for name in ("first", "second")
    )
    until(lambda: installation.shards_owned() == {"first": 32, "second": 32}, "an even split")
    names = [installation.submit(TWO_STEPS, f"wf-{index}") for index in range(COUNT)]
    until(lambda: len(installation.pods()) == COUNT, "the first steps")
    return first, second, names


def check_all_ran_once(installation, names):
    assert {installation.finished(name)["status"]["phase"] for name in names} == {"Succeeded"}
    installation.at_rest()
    assert Counter(Counter(installation.pods_created()).values()) == {1: 2 * COUNT}
    assert installation.tally("verify").returncode == 0


def test_replicas_divide_the_work_and_hand_it_over_on_sigterm(simulated):
    # A lease so long that only a handover can move a shard in time.
    first, second, names = two_busy_replicas(simulated, lease_seconds=600)
    assert first.lines("workflow started")
    assert second.lines("workflow started")
    assert first.stop() == 0
    simulated.let_go()
    check_all_ran_once(simulated, names)
    assert [each["verb"] for each in simulated.requests("pods")].count("list") <= 2


def test_migration_work_and_a_takeover_all_go_through_pgbouncer(simulated):
    with pgbouncer(simulated.sandbox.database_url) as through:
        simulated.database_url = through(new_database(simulated.sandbox.database_url, migrated=False))
        assert simulated.tally("migrate").returncode == 0
        first, _, names = two_busy_replicas(simulated, lease_seconds=7)
        first.kill()
        simulated.let_go()
        check_all_ran_once(simulated, names)


def test_a_killed_replicas_workflows_move_on(simulated):
    first, _, names = two_busy_replicas(simulated, lease_seconds=7)
    first.kill()
    simulated.let_go()
    check_all_ran_once(simulated, names)


def test_a_replica_frozen_inside_a_transaction_blocks_no_takeover_and_commits_nothing(simulated):
    first, _, names = two_busy_replicas(simulated, lease_seconds=7)
    until(lambda: len(simulated.sql("SELECT FROM history.events WHERE type = 'PodStarted'")) == COUNT)
    with simulated.locking("LOCK TABLE ledger.facts IN SHARE MODE") as blocked:
        simulated.let_go()
        until(lambda: blocked() >= 2, "both replicas to be inside a commit")
        first.signal(signal.SIGSTOP)
    until(lambda: simulated.shards_owned() == {"second": 64}, "the takeover")
    check_all_ran_once(simulated, names)

    events = len(simulated.sql("SELECT FROM history.events"))
    first.signal(signal.SIGCONT)
    until(lambda: simulated.shards_owned() == {"first": 32, "second": 32}, "it to rejoin")
    assert first.lines("shards lost")
    assert len(simulated.sql("SELECT FROM history.events")) == events
    assert len(simulated.pods_created()) == 2 * COUNT
