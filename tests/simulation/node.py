"""A kubelet and a garbage collector for the cluster in memory. It keeps the truth about what ran."""

import asyncio
from collections import defaultdict

from tally_controller.engine import names
from tally_controller.engine.podspec import uses_executor
from tally_controller.kube.api import PODS, VOLUME_CLAIMS, WORKFLOWS
from tests.simulation import clock
from tests.simulation.cluster import merged, whole_seconds
from tests.support.world import Outcome, pod_status, report


class Node:
    def __init__(self, cluster, chance):
        self._cluster, self._chance = cluster, chance
        self.runs = defaultdict(list)
        """The UIDs of the pods whose containers started, by the origin that scheduled them."""
        self.undisturbed = {}
        """The exit codes of pods that ended by themselves, by UID."""
        self.concluded = set()
        """Those of them that also had their final phase before anyone deleted them."""
        self._started = {}

    def notice(self, resource, old, new):
        if (resource == WORKFLOWS and new is None) or (resource == VOLUME_CLAIMS and old is None):
            self._later(2, self._collect)
        elif resource == PODS and new is not None:
            if old is None:
                self._later(1, self._start, new)
                self._later(2, self._collect)
            elif self._told_to_stop(new) and not self._told_to_stop(old):
                # Some commands handle SIGTERM and exit 0.
                self._later(2, self._end, new, self._chance.choice([0, 143]))

    def take_stock(self):
        """After a restore of etcd: a pod that is not shown as ended runs, if need be for a second time."""
        self._later(2, self._collect)
        for pod in self._cluster.pods():
            uid, phase = pod["metadata"]["uid"], pod.get("status", {}).get("phase")
            if phase is None:
                self._later(1, self._start, pod)
            elif phase == "Running":
                self._started.setdefault(uid, whole_seconds(clock.now()))
                self._later(5, self._end, pod, 143 if self._told_to_stop(pod) else None)
            elif "deletionTimestamp" in pod["metadata"]:
                self._cluster.remove(PODS, pod)

    def evict(self, pod):
        target = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
        status = {"conditions": [target | {"lastTransitionTime": whole_seconds(clock.now())}]}
        self._cluster.remove(PODS, self._cluster.update(PODS, pod, merged(pod, {"status": status})))

    def _later(self, most, step, *arguments):
        asyncio.get_running_loop().call_later(self._chance.uniform(0, most), step, *arguments)

    def _told_to_stop(self, pod):
        return "deletionTimestamp" in pod["metadata"] or pod["spec"].get("activeDeadlineSeconds") == 1

    def _current(self, pod):
        found = self._cluster.find(PODS, pod["metadata"]["namespace"], pod["metadata"]["name"])
        return found if found and found["metadata"]["uid"] == pod["metadata"]["uid"] else None

    def _start(self, pod):
        if (pod := self._current(pod)) is None or self._told_to_stop(pod):
            return
        metadata = pod["metadata"]
        self.runs[metadata["annotations"][names.ORIGIN]].append(metadata["uid"])
        started = self._started[metadata["uid"]] = whole_seconds(clock.now())
        self._cluster.update(
            PODS, pod, merged(pod, {"spec": {"nodeName": "host"}, "status": pod_status("Running", started)})
        )
        self._later(5, self._end, pod, None)

    def _end(self, pod, exit_code):
        if (pod := self._current(pod)) is None or pod["metadata"]["uid"] not in self._started:
            return
        uid = pod["metadata"]["uid"]
        if exit_code is None:
            if self._told_to_stop(pod):
                return
            exit_code = self.undisturbed[uid] = int(self._chance.random() < 0.15)
        message = report(Outcome(parameters={"out": uid})) if uses_executor(pod) else ""
        # As on a real node, the containers end a moment before the phase follows.
        status = pod_status("Running", self._started.pop(uid), whole_seconds(clock.now()), exit_code, message)
        self._cluster.update(PODS, pod, merged(pod, {"status": status}))
        self._later(1, self._conclude, pod, "Failed" if exit_code else "Succeeded")

    def _conclude(self, pod, phase):
        if pod := self._current(pod):
            status = {"phase": phase, "observedGeneration": pod["metadata"].get("generation", 1)}
            pod = self._cluster.update(PODS, pod, merged(pod, {"status": status}))
            if "deletionTimestamp" not in pod["metadata"]:
                self.concluded.add(pod["metadata"]["uid"])
            if "deletionTimestamp" in pod["metadata"] and self._current(pod):
                self._cluster.remove(PODS, pod)

    def _collect(self):
        owners = {each["metadata"]["uid"] for each in self._cluster.workflows()}
        for resource in (PODS, VOLUME_CLAIMS):
            for each in list(self._cluster.objects[resource].values()):
                if each["metadata"]["ownerReferences"][0]["uid"] not in owners:
                    self._cluster.remove(resource, each)
