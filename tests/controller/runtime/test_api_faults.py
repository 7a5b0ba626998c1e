"""A watch that lies, a quota, a slow webhook and a busy API server."""

import asyncio
import json
import math
import re
import time
from collections import Counter
from datetime import datetime

import pytest
from aiohttp import web

from tests.support.installation import API
from tests.support.manifests import call, diamond, fan_out, shell, simulated_step, spec, steps
from tests.support.proxy import ApiProxy, Webhook
from tests.support.waiting import until


@pytest.fixture
def proxy(simulated, tmp_path):
    with ApiProxy(simulated.controller_kubeconfig, tmp_path) as running:
        yield running


def start_behind(proxy, installation, **settings):
    return installation.start(env={"KUBECONFIG": str(proxy.kubeconfig)}, **settings)


def waits(installation, name):
    state = installation.state(name)
    return [node.wait for node in state.nodes.values() if node.wait] if state else []


@pytest.mark.parametrize("fault", ["drop", "repeat", "stall", "half-close", "expire"])
def test_a_workflow_goes_on_whatever_the_watch_does_and_nothing_is_listed_whole(simulated, proxy, fault):
    listed = []

    def note(request, forward):
        if "labelSelector" in request.query and not request.path.endswith("/cronworkflows"):
            listed.append(request.headers["Accept"])
        return forward()

    proxy.on_request = note
    start_behind(proxy, simulated, sweep_seconds=1, watch_seconds=2)
    proxy.watch_fault = fault
    name = simulated.submit(
        diamond(simulated_step("work", seconds=0.3), simulated_step("middle", seconds=0.3))
    )
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"
    simulated.at_rest()
    assert proxy.faults
    assert Counter(Counter(simulated.pods_created()).values()) == {1: 4}
    assert listed
    assert all("PartialObjectMetadataList" in accept for accept in listed)


def test_a_stalled_watch_is_replaced_with_no_sweep(simulated, proxy):
    start_behind(proxy, simulated, watch_seconds=1)
    proxy.watch_fault = "stall"
    name = simulated.submit(fan_out(1))
    until(lambda: proxy.faults)
    proxy.watch_fault = None
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"
    assert [each["verb"] for each in simulated.requests("workflows")].count("list") == 1


def denial(resource):
    message = f'{resource} is forbidden: User "tallyflow" cannot use resource "{resource}" in API group ""'
    return web.json_response({"reason": "Forbidden", "message": message}, status=403)


@pytest.mark.parametrize(("readyz", "phase"), [(403, "Succeeded"), (500, "Succeeded"), (200, "Failed")])
def test_a_denial_is_believed_only_of_an_api_server_that_is_ready(simulated, proxy, readyz, phase):
    denied = []

    async def starting(request, forward):
        if request.path == "/readyz":
            return web.Response(status=readyz)
        if "/workflowtemplates/" in request.path and not denied:
            denied.append(request.path)
            return denial("workflowtemplates")
        return await forward()

    proxy.on_request = starting
    template = {"metadata": {"name": "shared"}, "spec": fan_out(1)}
    template |= {"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate"}
    simulated.sandbox.request("POST", f"{API}/namespaces/{simulated.namespace}/workflowtemplates", template)
    start_behind(proxy, simulated)
    name = simulated.submit({"workflowTemplateRef": {"name": "shared"}})
    assert simulated.finished(name)["status"]["phase"] == phase
    assert denied


def test_a_step_waits_while_the_controller_may_not_create_pods(simulated, proxy):
    async def deny(request, forward):
        return denial("pods") if request.method == "POST" else await forward()

    start_behind(proxy, simulated)
    proxy.on_request = deny
    name = simulated.submit(fan_out(1))
    until(lambda: any("is forbidden" in wait.message for wait in waits(simulated, name)))
    proxy.on_request = lambda request, forward: forward()
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"


def test_429_and_retry_after_are_honoured(simulated, proxy):
    asked = []

    async def busy(request, forward):
        if request.method == "POST" and request.path.endswith("/pods"):
            asked.append(asyncio.get_running_loop().time())
            if len(asked) == 1:
                return web.json_response(
                    {"message": "too many requests"}, status=429, headers={"Retry-After": "3"}
                )
        return await forward()

    proxy.on_request = busy
    start_behind(proxy, simulated)
    assert simulated.finished(simulated.submit(fan_out(1)))["status"]["phase"] == "Succeeded"
    assert len(asked) == 2
    assert asked[1] - asked[0] >= 2.99


def test_a_create_that_times_out_and_lands_late_runs_nothing_twice(simulated, proxy):
    late = []

    async def lose_the_first(request, forward):
        if request.method == "POST" and request.path.endswith("/pods") and not late:
            late.append(forward)
            return web.json_response({"message": "the request timed out"}, status=504)
        return await forward()

    proxy.on_request = lose_the_first
    start_behind(proxy, simulated, request_seconds=600)
    name = simulated.submit(fan_out(1, podGC={"strategy": "OnPodCompletion"}))
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"
    assert asyncio.run_coroutine_threadsafe(late[0](), proxy._loop).result().status == 409
    assert len(simulated.pods_created()) == 1


@pytest.mark.parametrize("resource", ["pods", "count/pods"])
def test_under_a_quota_steps_wait_with_its_reason_and_make_no_storm(simulated, resource):
    simulated.kubectl("create", "quota", "small", f"--hard={resource}=2")
    until(lambda: "used" in json.loads(simulated.kubectl("get", "quota", "small", "-o", "json"))["status"])
    simulated.start()
    name = simulated.submit(fan_out(60, simulated_step("work", hold=True)))
    until(lambda: len(waits(simulated, name)) == 58, "every step to have its reason")
    assert all("exceeded quota: small" in wait.message for wait in waits(simulated, name))
    if resource == "count/pods":
        assert "Finished pods count" in simulated.tally("why", name, "-n", simulated.namespace).stdout

    def refusals():
        return [each for each in simulated.requests("pods") if each["responseStatus"]["code"] == 403]

    burst, events = len(refusals()), len(simulated.sql("SELECT FROM history.events"))
    until(lambda: len(refusals()) >= burst + 2, "two more tries")
    earlier, later = (datetime.fromisoformat(each["stageTimestamp"]) for each in refusals()[-2:])
    assert burst <= 16 + 5
    assert (later - earlier).total_seconds() >= 1
    assert len(simulated.sql("SELECT FROM history.events WHERE type <> 'StatusWritten'")) <= events

    simulated.kubectl("delete", "quota", "small")
    until(lambda: len(simulated.pods()) == 60, "the rest to start")
    simulated.let_go()
    assert simulated.finished(name)["status"]["progress"] == "60/60"


def test_a_webhooks_quota_is_waited_for_and_its_other_refusals_are_final(simulated, tmp_path):
    with Webhook(simulated.sandbox, simulated.namespace, tmp_path, refusal="exceeded quota: gpus") as webhook:
        simulated.start()
        patient = simulated.submit(fan_out(1))
        [wait] = until(lambda: waits(simulated, patient))
        assert "exceeded quota: gpus" in wait.message
        webhook.refusal = ""
        assert simulated.finished(patient)["status"]["phase"] == "Succeeded"
        webhook.refusal = "images must be signed"
        assert (
            "images must be signed"
            in simulated.finished(simulated.submit(spec(shell("main"))))["status"]["message"]
        )


def test_a_slow_webhook_slows_only_its_own_namespaces_creates_and_is_named(simulated, tmp_path):
    slow, settings = simulated.new_namespace(), tmp_path / "settings.yaml"
    settings.write_text(f"instanceID: {slow}")
    ours = {"labels": {"workflows.argoproj.io/controller-instanceid": slow}}
    with Webhook(simulated.sandbox, slow, tmp_path, seconds=math.inf) as webhook:
        simulated.start(namespace="", settings_file=settings)
        stuck = simulated.submit(fan_out(100), namespace=slow, **ours)
        until(lambda: len(webhook.asked) >= 16, "every request that the namespace may have in flight")
        chain = simulated.submit(
            spec(steps(*(call(f"s{index}") for index in range(3))), shell("work")), **ours
        )
        assert simulated.finished(chain)["status"]["phase"] == "Succeeded"
        assert simulated.pods(namespace=slow) == []
        assert simulated.object(stuck, slow)["status"]["phase"] == "Running"
        held_since = time.time_ns()
        # After half a minute the API server gives up on the webhook, and says so.
        named = re.compile("slow admission webhook|failed calling webhook")
        until(lambda: named.search(simulated.tally("why", stuck, "-n", slow).stdout), "`why` to name it")
        held_until, webhook.seconds = time.time_ns(), 0
        assert simulated.finished(stuck, slow)["status"]["progress"] == "100/100"
        assert Counter(Counter(webhook.answered).values()) == {1: 100}

    lines = simulated.tally("trace", stuck, "-n", slow, "--file=-").stdout.splitlines()
    spans = (
        span for line in lines for span in json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    )
    creating = [span for span in spans if span["name"] == "creating pod"]
    assert len(creating) == 100
    assert max(int(span["startTimeUnixNano"]) for span in creating) < held_since
    assert min(int(span["endTimeUnixNano"]) for span in creating) > held_until
