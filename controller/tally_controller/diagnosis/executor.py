"""The executor's image, tried where it matters: the cluster pulls it, and runs its shell in a pod."""

import asyncio

from tally_controller.diagnosis.finding import Finding, Verdict
from tally_controller.engine import endings
from tally_controller.engine.observed import PodObject
from tally_controller.engine.podspec.executor import probe_pod
from tally_controller.kube.api import PODS, Refused
from tally_controller.kube.client import Client
from tally_ledger.model import WaitKind
from tally_schema.settings import Settings

_CHECK = "executor"
_POLL_SECONDS = 0.25
_REMEDY = "set executor.image in the settings to Tallyflow's image, where the cluster's nodes can pull it"


async def check_executor(client: Client, namespace: str, settings: Settings, seconds: float) -> Finding:
    image = settings.executor_image
    try:
        created = await client.create(PODS, namespace, probe_pod(settings, seconds), PodObject)
    except Refused as refused:
        message = f"No pod for {image} could be created ({refused}): try another namespace with -n."
        return Finding(_CHECK, Verdict.FAIL, message)
    try:
        trouble = await _trouble(client, created, seconds)
    finally:
        await client.delete(PODS, namespace, created.metadata.name, created.metadata.uid)
    if trouble:
        return Finding(_CHECK, Verdict.FAIL, f"{image} did not run in namespace {namespace} {trouble}.")
    return Finding(_CHECK, Verdict.OK, f"{image} ran in namespace {namespace}.")


async def _trouble(client: Client, pod: PodObject, seconds: float) -> str:
    """The cause and its remedy. Empty if the pod ran."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while True:
        ending = next((each.state.terminated for each in pod.status.container_statuses), None)
        wait = endings.wait_of(pod)
        if ending is not None:
            cause = " ".join(f"exit code {ending.exit_code} {ending.message}".split())
            return f"({cause}): {_REMEDY}" if ending.exit_code else ""
        if wait is not None and wait.kind is WaitKind.STARTING:
            return f"({wait.message}): {_REMEDY}"
        if clock() > deadline:
            cause = wait.message if wait else pod.status.message or pod.status.phase
            return f"within {seconds:g} s ({cause}): look at the cluster's nodes, or raise --timeout"
        await asyncio.sleep(_POLL_SECONDS)
        if (found := await client.get(PODS, pod.metadata.namespace, pod.metadata.name, PodObject)) is None:
            return "(its pod was deleted): try again"
        pod = found
