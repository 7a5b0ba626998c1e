"""Nothing runs on the simulated node, so this makes the three writes of Argo's executor for each pod."""

import asyncio

from tally_controller.engine.names import ARGO, NODE_ID, WORKFLOW
from tally_controller.sandbox.simulated_pod import HOLD, SECONDS

_REPORTED = f"{ARGO}report-outputs-completed"


async def stand_in(trial):
    released = {}
    async for pod in trial.api.watch(trial.pods, WORKFLOW):
        metadata = pod.metadata
        if metadata.uid not in released:
            released[metadata.uid] = asyncio.Event()
            trial.tasks.create_task(_report(trial, metadata, released[metadata.uid]))
        if HOLD not in metadata.annotations:
            released[metadata.uid].set()


async def _report(trial, pod, released):
    """An empty result at the start; at the end, the outputs and then a label. A real pod ends only after the
    last write. Here it does not wait, so Argo may have deleted the result by then."""
    results, name = f"{trial.argoproj}/workflowtaskresults", pod.annotations[NODE_ID]
    owner = {key: pod.owner_references[0][key] for key in ("apiVersion", "kind", "name", "uid")}
    labels = {WORKFLOW: owner["name"], _REPORTED: "false"}
    result = {
        "apiVersion": owner["apiVersion"],
        "kind": "WorkflowTaskResult",
        "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
    }
    await trial.api.send("POST", results, result)
    await asyncio.sleep(float(pod.annotations.get(SECONDS, 0)))
    await released.wait()
    for patch in ({"outputs": {}}, {"metadata": {"labels": {_REPORTED: "true"}}}):
        await trial.api.send("PATCH", f"{results}/{name}", patch, tolerate=[404])
