"""The invariants of locks, admission and volumes.

Who is inside a lock is worked out from the pods that run and from the manifests, never from the claims.
"""

import json
from collections import Counter, defaultdict

from tally_controller.engine import names
from tally_controller.kube.api import PODS, VOLUME_CLAIMS
from tally_ledger.model import FactKind, NodeType, Role, Subject

_LEVELS = (NodeType.POD, NodeType.STEPS, NodeType.DAG)


def _locks_of(guarded):
    wanted = guarded.get("synchronization", {})
    semaphores = (each.get("database") or each["configMapKeyRef"] for each in wanted.get("semaphores", ()))
    return [*(each["name"] for each in wanted.get("mutexes", ())), *(each["key"] for each in semaphores)]


def _is_running(pod):
    return any("running" in each["state"] for each in pod.get("status", {}).get("containerStatuses", ()))


def _volumes_of(pod):
    volumes = pod["spec"].get("volumes", ())
    return [each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each]


class LimitCheckers:
    def __init__(self, scenario):
        self._scenario, self._store, self._cluster = scenario, scenario.store, scenario.cluster
        self._require = scenario.checkers.require
        self._inside = {}
        """By a pod's UID: each lock that it runs under, with the holder."""
        self._late = set()

    def cluster_changed(self, resource, old, new):
        if resource == VOLUME_CLAIMS and old is None and self._is_unwanted(new):
            self._late.add(new["metadata"]["uid"])
        elif resource == PODS and old is None:
            self._inside[new["metadata"]["uid"]] = list(self._guards(new))
        elif resource == PODS and new and _is_running(new) and not _is_running(old) and self._counts(new):
            self._count()
            for name in _volumes_of(new):
                there = self._cluster.find(VOLUME_CLAIMS, new["metadata"]["namespace"], name)
                self._require(there or not self._needs_its_volumes(new), "volume missing", name)

    def _is_unwanted(self, claim):
        """A create that lands after the claim's removal is a stated window. It goes with the Workflow."""
        owner = claim["metadata"]["ownerReferences"][0]["uid"]
        workflows = (rows.workflow for rows in self._store.streams.values())
        return any(each.object.uid == owner and each.finished for each in workflows)

    def _stream_of(self, pod):
        return self._store.streams[names.Origin.of(pod["metadata"]["annotations"]).stream]

    def _needs_its_volumes(self, pod):
        """They go with the workflow's object."""
        owner = pod["metadata"]["ownerReferences"][0]["uid"]
        return any(each["metadata"]["uid"] == owner for each in self._cluster.workflows())

    def _counts(self, pod):
        """A create that lands after its attempt was closed is a stated window. Its pod is deleted."""
        node = self._stream_of(pod).nodes[pod["metadata"]["annotations"][names.NODE_ID]]
        return node.pod is not None and (
            node.pod.uid == pod["metadata"]["uid"] or not (node.pod.uid or node.pod.end or node.finished)
        )

    def _guards(self, pod):
        rows = self._stream_of(pod)
        spec = json.loads(rows.facts[Subject(kind=FactKind.MANIFEST)].value)
        templates = {each["name"]: each for each in spec["templates"]}
        yield from ((lock, rows.workflow.stream) for lock in _locks_of(spec))
        node, within = rows.nodes[pod["metadata"]["annotations"][names.NODE_ID]], True
        while node is not None:
            if within and node.plan.type in _LEVELS:
                yield from ((lock, node.plan.name) for lock in _locks_of(templates[node.plan.template.name]))
            within = node.plan.role in (Role.MEMBER, Role.ATTEMPT)  # a hook is no part of its step
            node = rows.nodes.get(node.plan.parent)

    def _count(self):
        holders, namespaces = defaultdict(set), {}
        for pod in filter(self._counts, filter(_is_running, self._cluster.pods())):
            namespaces[self._stream_of(pod).workflow.stream] = pod["metadata"]["namespace"]
            for lock, holder in self._inside[pod["metadata"]["uid"]]:
                holders[lock].add(holder)
        for lock, inside in holders.items():
            self._require(len(inside) <= self._scenario.sizes[lock], "over the limit", f"{lock}: {inside}")
        settings, busiest = self._scenario.settings, max(Counter(namespaces.values()).values())
        for running, limit in [
            (len(namespaces), settings.parallelism),
            (busiest, settings.namespace_parallelism),
        ]:
            self._require(not limit or running <= limit, "too many admitted", namespaces)

    def committed(self, rows):
        if rows.workflow.finished:
            kept = [
                row for (stream, _), row in self._store.queues.rows.items() if stream == rows.workflow.stream
            ]
            self._require(not kept, "leaked claim", f"{rows.workflow.name}: {kept}")

    def at_rest(self):
        workflows = {each["metadata"]["uid"]: each for each in self._cluster.workflows()}
        for claim in self._cluster.objects[VOLUME_CLAIMS].values():
            owner = workflows.get(claim["metadata"]["ownerReferences"][0]["uid"])
            kept = owner is None or (
                owner["spec"]["volumeClaimGC"]["strategy"] == "OnWorkflowSuccess"
                and owner.get("status", {}).get("phase") != "Succeeded"
            )
            self._require(
                kept or claim["metadata"]["uid"] in self._late, "leaked volume", claim["metadata"]["name"]
            )
