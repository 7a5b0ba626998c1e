"""Two replicas run many workflows while controllers, Postgres and the API server are killed at random.

`python -m bench.soak [WORKFLOWS] [SEED]`. The node is simulated. What ran is counted from the API server's
audit log, from etcd and from the objects, not from the ledger.
"""

import random
import sys
import time
from collections import Counter

from bench.cluster import installation
from bench.witnesses import audited_pods, stored_pods
from tally_controller.engine.names import PHASE
from tests.support.installation import API
from tests.support.manifests import call, dag, simulated_step, spec
from tests.support.waiting import until

BATCH = 100
PODS_EACH = 3


def workflow(fails, collected):
    """Its phase says whether the result of each of its pods was kept."""
    tasks = call("a"), call("b"), call("c", "last", dependencies=["a", "b"])
    templates = simulated_step("work", seconds=1), simulated_step("last", exit_code=3 * fails)
    return spec(dag(*tasks), *templates) | ({"podGC": {"strategy": "OnPodCompletion"}} if collected else {})


def soak(site, count, chance, stored):
    def start(index):
        return site.start(
            wait=False,
            replica_name=f"r{index}-{chance.randrange(2)}",
            lease_seconds=6,
            request_seconds=20,
            sweep_seconds=30,
        )

    def phases():
        return {each["metadata"]["name"]: each["metadata"].get("labels", {}).get(PHASE) for each in listed()}

    def listed():
        return site.sandbox.request("GET", f"{API}/namespaces/{site.namespace}/workflows")["items"]

    replicas, expected, kills = [start(0), start(1)], {}, Counter()
    victims = ["controller", "controller", "postgres", "controller", "apiserver"]
    while len(expected) < count:
        for _ in range(min(BATCH, count - len(expected))):
            fails = chance.random() < 0.2
            expected[site.submit(workflow(fails, chance.random() < 0.5))] = "Failed" if fails else "Succeeded"
        time.sleep(chance.uniform(1, 8))
        kills[victim := chance.choice(victims)] += 1
        if victim == "controller":
            chance.choice(replicas).kill()
        else:
            site.sandbox.restart(victim, kill=True)
        replicas = [
            each if each.process.poll() is None else start(index) for index, each in enumerate(replicas)
        ]

    def settled():
        replicas[:] = [
            each if each.process.poll() is None else start(index) for index, each in enumerate(replicas)
        ]
        time.sleep(2)
        return len(site.sql("SELECT FROM ledger.workflows WHERE NOT live")) == count

    try:
        until(settled, "all workflows to end", seconds=900)
    except AssertionError as error:
        print(error)
    ended, witnesses = phases(), {"the audit log": audited_pods(site), "etcd": stored()}
    print(f"{count} workflows; kills: {dict(kills)}")
    for witness, pods in witnesses.items():
        print(f"{len(pods)} of {PODS_EACH * count} pods are known to {witness}")
    wrong = [name for name, phase in expected.items() if ended[name] != phase]
    for name in wrong[:3]:  # the cluster is about to go
        print(site.tally("why", name).stdout, site.tally("history", name).stdout, sep="\n")
    return {
        **{f"repeated pods, by {witness}": pods.total() - len(pods) for witness, pods in witnesses.items()},
        "pods unaccounted for": abs(PODS_EACH * count - len(witnesses["etcd"])),
        "lost results": sum(ended[name] not in (phase, None, "Running") for name, phase in expected.items()),
        "stuck workflows": sum(phase in (None, "Running") for phase in ended.values()),
        "leaked finalizers": sum(bool(pod["metadata"].get("finalizers")) for pod in site.pods()),
        "exit code of tally verify": site.tally("verify").returncode,
    }


def main(count=2000, seed=0):
    with installation() as site, stored_pods(site) as stored:
        counts = soak(site, count, random.Random(seed), stored)
        errors = Counter(
            line["event"] for each in site.controllers for line in each.lines() if line["level"] == "error"
        )
    print(*(f"{what}: {number}" for what, number in (counts | errors).items()), sep="\n")
    return any(counts.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
