"""The floor: the requests that Tallyflow makes, with nothing decided and nothing stored."""

import asyncio
from collections import defaultdict
from functools import partial

from tally_controller.engine.names import COMPLETED, NODE_ID, PHASE, WORKFLOW
from tally_controller.engine.podspec import POD_FINALIZER


class Bare:
    name = "bare"

    async def install(self, trial, settings):
        ended = defaultdict(asyncio.Event)
        trial.tasks.create_task(_notice_ends(trial, ended))

        async def submit(work):
            await trial.api.send("POST", trial.workflows, work.manifest())
            trial.tasks.create_task(_run(trial, work, ended))

        return submit

    def start(self, trial):
        """It has no process."""


async def _notice_ends(trial, ended):
    async for pod in trial.api.watch(trial.pods, f"{COMPLETED}=false", whole=True):
        if pod.status.phase == "Succeeded":
            ended[pod.metadata.name].set()


async def _run(trial, work, ended):
    path = f"{trial.workflows}/{work.name}"
    uid = (await trial.api.send("GET", path, whole=True)).metadata.uid
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": work.name, "uid": uid}

    def show(phase):
        labels = {PHASE: phase, COMPLETED: str(phase != "Running").lower()}
        return trial.api.send("PATCH", path, {"metadata": {"labels": labels}, "status": {"phase": phase}})

    async def run_pod(step, item):
        name, template = f"{work.name}-{step}-{item}", work.template(step)
        metadata = {
            "name": name,
            "labels": {WORKFLOW: work.name, COMPLETED: "false"},
            "annotations": {NODE_ID: name, **template.get("metadata", {}).get("annotations", {})},
            "finalizers": [POD_FINALIZER],
            "ownerReferences": [owner],
        }
        spec = {"restartPolicy": "Never", "containers": [{"name": "main", **template["container"]}]}
        await trial.api.send("POST", trial.pods, {"metadata": metadata, "spec": spec})
        await ended[name].wait()
        release = {"metadata": {"finalizers": None, "managedFields": [{}], "labels": {COMPLETED: "true"}}}
        return trial.tasks.create_task(trial.api.send("PATCH", f"{trial.pods}/{name}", release))

    await show("Running")
    releases = []
    for step in range(work.length):
        releases += await asyncio.gather(*map(partial(run_pod, step), range(work.width)))
    await asyncio.gather(*releases)
    await show("Succeeded")
