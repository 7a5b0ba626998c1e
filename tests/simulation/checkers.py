"""The invariants. Each is checked as the cluster or the ledger changes, or else when all has come to rest."""

from collections import Counter

from tally_controller.engine import names
from tally_controller.engine.podspec import POD_FINALIZER
from tally_controller.kube.api import PODS
from tally_ledger import events as ev
from tally_ledger import fold


class Violation(Exception):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


class Checkers:
    def __init__(self, store, cluster, node):
        self._store, self._cluster, self._node = store, cluster, node
        self.violations = []
        self.tampered = set()
        """Pods that a user removed by force, finalizer and all, which may lose a result but never
        silently."""

    def require(self, holds, invariant, detail):
        if not holds:
            self.violations.append(Violation(invariant, detail))

    def _rows(self, body):
        origin = names.Origin.of(body["metadata"].get("annotations", {}))
        return origin, origin and self._store.streams.get(origin.stream)

    def cluster_changed(self, resource, old, new):
        origin, rows = self._rows(new or old)
        if origin is None:
            return
        name = (new or old)["metadata"]["name"]
        committed = rows is not None and origin.seq <= len(rows.records)
        self.require(committed, "visible before committed", f"{name} shows event {origin.seq}")
        if resource != PODS or not committed:
            return
        runs = self._node.runs.get(str(origin), ())
        self.require(len(runs) <= 1 or self.tampered & set(runs), "ran twice", name)
        held = [
            body is not None and POD_FINALIZER in body["metadata"].get("finalizers", ())
            for body in (old, new)
        ]
        if held == [True, False] and (uid := old["metadata"]["uid"]) not in self.tampered:
            node = rows.nodes[old["metadata"]["annotations"][names.NODE_ID]]
            recorded = node.pod is not None and node.pod.uid == uid and node.pod.end is not None
            self.require(recorded or uid in rows.workflow.strays, "released before recorded", name)

    def committed(self, rows, entries, epoch):
        workflow = rows.workflow
        self.require(self._store.epochs[workflow.shard] == epoch, "two owners", workflow.name)
        self.require(workflow.seq == len(rows.records), "gap in the log", workflow.name)
        self.require(not workflow.held, "held", workflow.held)
        self.require("could not process" not in workflow.message, "set aside", workflow.message)

    def at_rest(self):
        streams = {rows.workflow.object.uid: rows for rows in self._store.streams.values()}
        for body in self._cluster.workflows():
            rows, shown = streams.get(body["metadata"]["uid"]), body.get("status", {}).get("phase")
            name = body["metadata"]["name"]
            self.require(
                rows and rows.workflow.finished and shown == rows.workflow.phase,
                "stuck",
                f"{name} shows {shown}",
            )
        for pod in self._cluster.pods():
            self.require(not pod["metadata"].get("finalizers"), "leaked finalizer", pod["metadata"]["name"])
        for rows in self._store.streams.values():
            self._check_stream(rows)

    def _check_stream(self, rows):
        state, name = rows.state(), rows.workflow.name
        self.require(not state.live and not state.unsettled, "stuck", f"{name}: {list(state.unsettled)}")
        try:
            replayed = fold.replay(rows.records)[0]
            same = (replayed.workflow, replayed.nodes, replayed.facts) == (
                state.workflow,
                state.nodes,
                state.facts,
            )
        except fold.IllegalEvent:
            same = False
        self.require(same, "rows differ from the log", name)

        for node in state.nodes.values():
            pod = node.pod
            if pod is None or not pod.uid or pod.end is None or pod.uid in self.tampered:
                continue
            truth = self._node.undisturbed.get(pod.uid)
            if truth is None:
                self.require(
                    node.phase != "Succeeded", "wrong result", f"{pod.name} was interrupted, and succeeded"
                )
            else:
                self.require(
                    pod.end.exit_code == truth, "lost result", f"{pod.name} exited {truth}: {pod.end}"
                )
                blamed = pod.end.disruption == "Deleted" and pod.uid in self._node.concluded
                self.require(not blamed, "wrong result", f"{pod.name} ended by itself: {pod.end}")

        self.require(not state.workflow.ignored_edit, "false warning", name)
        kinds = Counter(type(record.event) for record in rows.records)
        suspensions = sum(
            each.event.plan.type == "Suspend"
            for each in rows.records
            if isinstance(each.event, ev.NodeStarted)
        )
        lasted = (rows.records[-1].at - rows.records[0].at).total_seconds()
        budget = 2 + lasted // 30 + 2 * suspensions + kinds[ev.ObjectChanged]
        budget += 2 * (kinds[ev.WorkflowWaiting] + kinds[ev.WorkflowRetried])  # shown as each begins and ends
        self.require(
            kinds[ev.StatusWritten] <= budget, "too many writes", f"{name}: {kinds[ev.StatusWritten]}"
        )
