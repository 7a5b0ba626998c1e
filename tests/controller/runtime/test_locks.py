"""Locks and admission on the real API server and Postgres, with two replicas."""

import json

from tests.support.crowds import Pair, on_semaphore
from tests.support.manifests import simulated_step, spec
from tests.support.waiting import until


def test_limits_hold_and_locks_come_free_while_replicas_are_killed(simulated):
    simulated.kubectl("create", "configmap", "limits", "--from-literal=pool=3")
    pair = Pair(simulated)
    simulated.submit(spec(simulated_step("work"), synchronization=on_semaphore("pool", "absent")), "unset")
    holders_that_go_away_free_their_locks(simulated)
    assert 'ConfigMap "absent"' in simulated.finished("unset")["status"]["message"]

    assert 2 <= pair.run_crowd("pooled", 9, kills=1, synchronization=on_semaphore("pool")) <= 3
    pair.configure("parallelism: 2")
    assert pair.run_crowd("queued", 6, kills=1) == 2
    assert simulated.sql("SELECT * FROM history.lock_queue") == []


def holders_that_go_away_free_their_locks(simulated):
    def patch(name, **fields):
        simulated.kubectl("patch", "workflow", name, "--type=merge", "--patch", json.dumps({"spec": fields}))

    def submit(name, mutex, *, hold):
        """The lock is on the workflow or on its step, so that the two kinds meet."""
        lock = {"synchronization": {"mutexes": [{"name": mutex}]}}
        on_step = name in ("terminated", "after-deleted")
        step = simulated_step("work", hold=hold, **(lock if on_step else {}))
        simulated.submit(spec(step, **({} if on_step else lock)), name)

    holders = ("deleted", "terminated", "overdue")
    for name in holders:
        submit(name, name, hold=True)
    until(lambda: len(simulated.pods()) == 3, "the holders' pods")
    for name in holders:
        submit(f"after-{name}", name, hold=False)
    submit("impatient", "deleted", hold=False)
    waiting = "SELECT FROM history.lock_queue WHERE state = 'waiting' AND lock LIKE '%/Mutex/%'"
    until(lambda: len(simulated.sql(waiting)) == 4, "the waiters")
    shown = simulated.tally("locks", "-n", simulated.namespace).stdout
    assert f"{simulated.namespace}/Mutex/deleted: 1 of 1 held, 2 waiting" in shown

    patch("impatient", shutdown="Terminate")
    assert simulated.finished("impatient")["status"]["phase"] == "Failed"
    assert len(simulated.pods()) == 3

    simulated.kubectl("delete", "workflow", "deleted", "--wait=false")
    patch("terminated", shutdown="Terminate")
    patch("overdue", activeDeadlineSeconds=1)
    assert {simulated.finished(f"after-{name}")["status"]["phase"] for name in holders} == {"Succeeded"}
    assert simulated.pods("impatient") == []
