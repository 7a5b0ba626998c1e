"""What three faults cost: a killed replica, a slow admission webhook, and a Postgres that is down.

`python -m bench.faults [ROUNDS]`. The node is simulated. Times come from the API server's audit log, and each
figure stands beside one without the fault from the same run.
"""

import os
import re
import statistics
import sys
import time
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from bench.cluster import installation
from tally_controller.runtime.options import Options
from tests.support.manifests import call, fan_out, shell, simulated_step, spec, steps
from tests.support.proxy import Webhook
from tests.support.waiting import until

HELD = simulated_step("held", hold=True)
WORKFLOWS = 20
CHAIN = 30
WEBHOOK_SECONDS = 5
PODS = 100
EVENTS_PER_ROUND = 1000
EVENT_BYTES = 20_000


def moment(entry):
    return datetime.fromisoformat(entry["requestReceivedTimestamp"])


def creates(site, workflow):
    """When each of its pods was asked for, in order."""
    asked = [each for each in site.requests("pods") if each["verb"] == "create"]
    names = {pod["metadata"]["name"] for pod in site.pods(workflow)}
    return {
        each["objectRef"]["name"]: moment(each) for each in asked if each["objectRef"].get("name") in names
    }


def succeed(site, names):
    assert {site.finished(name)["status"]["phase"] for name in names} == {"Succeeded"}


def takeover(site, rounds):
    """Every workflow's first pod ends as one of two replicas dies. How long until each has its second?"""
    lease, orphans, others = Options().lease_seconds, [], []
    survivor = site.start(replica_name="survivor", lease_seconds=lease)
    for round_ in range(rounds):
        victim = site.start(replica_name=f"victim-{round_}", lease_seconds=lease)
        until(lambda: sorted(site.shards_owned().values()) == [32, 32], "an even split")
        two_steps = spec(steps(call("a", "held"), call("b")), HELD, shell("work"))
        names = [site.submit(two_steps, f"takeover-{round_}-{index}") for index in range(WORKFLOWS)]
        until(lambda: sum(pod["status"]["phase"] == "Running" for pod in site.pods()) == WORKFLOWS)
        its_own = {line["workflow"] for line in victim.lines("workflow started")}
        killed = datetime.now(UTC)
        victim.kill()
        site.let_go()
        succeed(site, names)
        for name in names:
            took = (max(creates(site, name).values()) - killed).total_seconds()
            (orphans if name in its_own else others).append(took)
    survivor.stop()
    report("Slowest workflow to move on after a kill", max(others), max(orphans), "s")


def hand_offs(site):
    """Milliseconds from the write that ends each pod of a chain to the create of the next."""
    name = site.submit(spec(steps(*(call(f"s{index}") for index in range(CHAIN))), shell("work")))
    succeed(site, [name])
    ended = {
        each["objectRef"]["name"]: moment(each)
        for each in site.audited("pods")
        if each["objectRef"].get("subresource") == "status" and each["responseStatus"]["code"] == 200
    }
    created = creates(site, name)
    return [(created[after] - ended[pod]).total_seconds() * 1000 for pod, after in pairwise(created)]


def slow_webhook(site, rounds):
    """Chains in one namespace take turns: alone, and while another's creates all wait on a webhook."""
    slow, alone, beside = site.new_namespace(), [], []
    controller = site.start(namespace="")
    with Webhook(site.sandbox, slow, site.folder) as webhook:
        for _ in range(rounds):
            alone += hand_offs(site)
            webhook.seconds, webhook.asked = WEBHOOK_SECONDS, []
            stuck = site.submit(fan_out(PODS), namespace=slow)
            until(lambda: len(webhook.asked) >= Options().concurrency, "the creates to be held up")
            beside += hand_offs(site)
            assert len(site.pods(stuck, slow)) < PODS, "the fault ended before the chain did"
            webhook.seconds = 0
            site.finished(stuck, slow)
            site.at_rest()
    controller.stop()
    for what, index in (("Median", 9), ("95th percentile", 18)):
        figures = (statistics.quantiles(each, n=20)[index] for each in (alone, beside))
        report(f"{what} hand-off beside a {WEBHOOK_SECONDS} s webhook", *figures, "ms")


def outage(site, rounds):
    """Running pods keep changing, first with Postgres up and then with it down."""
    controller = site.start(lease_seconds=Options().lease_seconds)
    name = site.submit(fan_out(PODS, HELD | {"name": "work"}))
    until(lambda: [pod["status"]["phase"] for pod in site.pods(name)] == ["Running"] * PODS, "the pods")
    pods = [f"/api/v1/namespaces/{site.namespace}/pods/{pod['metadata']['name']}" for pod in site.pods(name)]

    def megabytes_after_events():
        for index in range(EVENTS_PER_ROUND):
            noise = {"noise": os.urandom(EVENT_BYTES // 2).hex()}
            site.sandbox.request("PATCH", pods[index % PODS], {"metadata": {"annotations": noise}})
        assert controller.get("/healthz")
        status = Path(f"/proc/{controller.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

    healthy = megabytes_after_events()
    site.sandbox.stop("postgres", kill=True)
    began = time.monotonic()
    for round_ in range(1, rounds + 1):
        megabytes, down = megabytes_after_events(), time.monotonic() - began
        what = f"Memory after {round_ * EVENTS_PER_ROUND:,} pod events in {down:.0f} s without Postgres"
        report(what, healthy, megabytes, "MB")
    site.let_go(name)
    site.sandbox.start("postgres")
    assert site.finished(name)["status"]["progress"] == f"{PODS}/{PODS}"
    controller.stop()


def report(what, without, under, unit):
    figures = f"{without:.1f} {unit} | {under:.1f} {unit} | {under / without:.2f}x"
    print(f"| {what} | {figures} | {os.getloadavg()[0]:.0f} |", flush=True)


def main(rounds=5):
    print("| Figure | Without the fault | With it | Ratio | Load |\n| --- | --- | --- | --- | --- |")
    with installation() as site:
        for fault in (takeover, slow_webhook, outage):
            fault(site, rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
