"""A controller that cannot work says why in one sentence; one that is told to stop leaves cleanly."""

import subprocess

import pytest

from tests.support.databases import new_database
from tests.support.installation import TALLY
from tests.support.manifests import fan_out, simulated_step
from tests.support.waiting import free_port, until


def complaint(env):
    done = subprocess.run(
        [*TALLY, "controller"], env=env, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"database_url": ""}, "No database is configured"),
        (
            {"database_url": "postgresql://me:secret@127.0.0.1:{port}/none"},
            "Cannot connect to the database me@127",
        ),
        ({"database_url": "nonsense"}, "TALLY_DATABASE_URL"),
        ({"sweep_seconds": "soon"}, "TALLY_SWEEP_SECONDS cannot be 'soon'"),
        ({"settings_file": "/no/such/file"}, "TALLY_SETTINGS_FILE"),
    ],
)
def test_bad_set_up(simulated, settings, said):
    line = complaint(
        simulated.env(**{name: value.format(port=free_port()) for name, value in settings.items()})
    )
    assert said in line
    assert "secret" not in line


def test_a_database_that_was_never_migrated(simulated):
    bare = new_database(simulated.sandbox.database_url, migrated=False)
    assert "run `tally migrate`" in complaint(simulated.env(database_url=bare))


def test_a_missing_permission(simulated):
    powerless = simulated.sandbox.kubeconfig_for(simulated.namespace, "default")
    line = complaint(simulated.env() | {"KUBECONFIG": str(powerless)})
    assert "may not" in line
    assert "create pods" in line


def test_no_cluster(simulated):
    assert "set KUBECONFIG" in complaint(simulated.env() | {"KUBECONFIG": "/no/such/file"})


def test_sigterm_gives_up_the_shards_and_exits_0(simulated):
    controller = simulated.start()
    name = simulated.submit(fan_out(3, simulated_step("work", hold=True)))
    until(lambda: len(simulated.pods()) == 3, "the pods")
    assert controller.get("/healthz")
    assert controller.stop() == 0
    assert simulated.sql("SELECT FROM ledger.leases WHERE owner IS NOT NULL") == []
    assert [line["workflow"] for line in controller.lines("workflow started")] == [name]
    assert [line for line in controller.lines() if line["level"] != "info"] == []
