"""Drives the real engine on a virtual clock, with no I/O: a stand-in for the runtime and a kubelet."""

import base64
import gzip
import hashlib
import json
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import msgspec
import yaml

from tally_controller.engine import decide as engine
from tally_controller.engine import effects as fx
from tally_controller.engine import inputs, names
from tally_controller.engine.observed import PodObject, WorkflowObject
from tally_controller.engine.run import Environment, Run
from tally_controller.engine.view import argo_workflow
from tally_ledger import fold
from tally_ledger.commands import Grant, Mail
from tally_ledger.events import CommandRefused, PodWrittenOff
from tally_ledger.model import RECALLED, FactKind
from tally_ledger.state import State
from tally_schema.manifest import decode_spec
from tally_schema.settings import Settings

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass
class Outcome:
    """What a pod does. It never ends by itself if `seconds` is None."""

    exit_code: int = 0
    seconds: float | None = 1
    result: str | None = None
    parameters: dict = field(default_factory=dict)
    saved: tuple = ()
    """The output artifacts that it writes."""
    folders: tuple = ()
    """Those of them that become a folder of objects."""
    ready: bool = True


def report(outcome):
    """The termination message that the executor would leave."""
    frames = [("parameter", name, value) for name, value in outcome.parameters.items()]
    frames += [("result", "", outcome.result)] if outcome.result is not None else []
    frames += [("saved", name, f"3 {'0' * 64}") for name in outcome.saved]
    frames += [("folder", name, "") for name in outcome.folders]
    raw = b""
    for kind, name, value in frames:
        content = value.encode(errors="surrogateescape") + b"\n" * (kind != "saved")
        raw += f"{kind} {len(content)} {name}\n".encode() + content
    body = base64.b64encode(gzip.compress(raw, mtime=0))
    return f"tallyflow-report/1 {len(body)} {hashlib.sha256(body).hexdigest()}\n{body.decode()}"


def pod_status(phase, started, finished=None, exit_code=0, message="", *, ready=False):
    state = {"running": {"startedAt": started}}
    if finished is not None:
        reason = "Error" if exit_code else "Completed"
        ending = {"exitCode": exit_code, "reason": reason, "message": message, "finishedAt": finished}
        state = {"terminated": {"startedAt": started, **ending}}
    status = {"phase": phase, "containerStatuses": [{"name": "main", "state": state, "ready": ready}]}
    return status | (
        {"podIP": "10.0.0.7", "conditions": [{"type": "Ready", "status": "True"}]} if ready else {}
    )


def _run_of(manifest):
    return names.Origin.of(manifest["metadata"]["annotations"]).run


class World:
    """`script(node, manifest)` gives each pod's `Outcome`. `objects` are templates and ConfigMaps."""

    def __init__(self, workflow, script=None, *, objects=(), settings=None, name=None, uid=None):
        workflow = yaml.safe_load(workflow) if isinstance(workflow, str) else workflow
        if "spec" not in workflow:
            workflow = {"spec": workflow}
        given = workflow.get("metadata", {})
        self.metadata = {
            **given,
            "name": name or given.get("name", "wf"),
            "namespace": "default",
            "uid": uid or str(uuid.UUID(int=1)),
            "resourceVersion": "1",
            "creationTimestamp": EPOCH,
        }
        self.spec, self.status = workflow["spec"], None
        self.now = EPOCH
        self.environment = Environment("ledger", settings or Settings())
        self.script = script or (lambda node, manifest: Outcome())
        self.objects = {(each["kind"], each["metadata"]["name"]): each for each in objects}
        self.pods = {}
        """Every pod ever created, by node id."""
        self.created = []
        self.running = {}
        self.belongings = {}
        self.recollections = {}
        """What the store would answer, by the kind and name of a fact."""
        self.status_writes = 0
        self.deleted_pods = []
        self._effects, self._done = {}, {}
        self.run, first = engine.submit(self._object(), self.now)
        self.entries = [first]

    @property
    def state(self):
        return self.run.state

    @property
    def workflow(self):
        return self.state.workflow

    def view(self):
        return argo_workflow(self.state)

    def node(self, name):
        """By full name, or by display name where that is unique."""
        [found] = [n for n in self.state.nodes.values() if name in (n.plan.name, n.plan.display_name)]
        return found

    def phases(self):
        return {node.plan.display_name: str(node.phase) for node in self.state.nodes.values()}

    def events(self, kind):
        return [entry.record.event for entry in self.entries if isinstance(entry.record.event, kind)]

    def main(self, name):
        return self.pods[self.node(name).id]["spec"]["containers"][0]

    def give(self, *given):
        """Decide on these inputs, and carry out effects until nothing more is due now."""
        given, more = list(given), True
        while given or more:
            decision = engine.decide(self.run, given, self.now, self.environment)
            self.entries += decision.entries
            more = decision.more
            for target in (*fx.touched_targets(self.state, decision.entries), *self._effects):
                self._effects[target] = fx.effect_on(self.run, target, self.environment)
            self._effects = {k: v for k, v in self._effects.items() if v and v != self._done.get(k)}
            given = []
            for target, effect in list(self._effects.items()):
                if effect.not_before is None or effect.not_before <= self.now:
                    self._done[target] = effect
                    given += self._perform(effect)
                    if isinstance(effect, fx.FetchFact):  # a retry may ask for it again
                        del self._done[target]
        return self

    def next_time(self):
        times = [ends for ends, _ in self.running.values() if ends]
        times += [effect.not_before for effect in self._effects.values() if effect.not_before]
        return min(filter(None, [*times, self.run.next_timer()]), default=None)

    def advance(self, seconds=None, between=lambda: None):
        """Let time pass: that much, or until nothing more will happen by itself."""
        until = None if seconds is None else self.now + timedelta(seconds=seconds)
        self.give()
        while (at := self.next_time()) is not None and (until is None or at <= until):
            self.now = max(self.now, at)
            self.give()
            for node in [node for node, (ends, _) in self.running.items() if ends and ends <= self.now]:
                if node in self.running:
                    self.give(self.ended(node))
                    between()
        self.now = until or self.now
        return self

    def ended(self, node, outcome=None):
        """The observation of a running pod's end."""
        _, scripted = self.running.pop(node)
        outcome, pod = outcome or scripted, self.state.nodes[node].pod
        phase = "Failed" if outcome.exit_code else "Succeeded"
        message = report(outcome) if pod.reports else ""
        return self.seen(node, pod_status(phase, pod.scheduled_at, self.now, outcome.exit_code, message))

    def seen(self, node, status, **metadata):
        known = {**self.pods[node]["metadata"], "uid": f"uid-{node}", "resourceVersion": "1", **metadata}
        pod = {"metadata": known, "spec": {"nodeName": "host"}, "status": status}
        return inputs.PodSeen(msgspec.convert(pod, PodObject))

    def edit(self, status=None, **spec):
        """Write to the Workflow object, as a user would."""
        self.spec, self.status = {**self.spec, **spec}, status or self.status
        self._bump()
        return self.give(inputs.WorkflowSeen(self._object()))

    def send(self, command):
        """Through the mailbox. Gives the refusal, if there is one."""
        refused = len(self.events(CommandRefused))
        self.give(Mail(id=1, stream=self.workflow.stream, actor="login:tester", command=command))
        return "".join(event.reason for event in self.events(CommandRefused)[refused:])

    def claims(self, stage):
        held = [*self.workflow.claims.values(), *(node.claim for node in self.state.nodes.values())]
        return sorted(
            (claim for claim in held if claim and claim.stage == stage), key=lambda claim: claim.ticket
        )

    def arbitrate(self):
        """Grant, in order, what no claim holds. Every lock is a mutex here. Says whether any was granted."""
        for claim in self.claims("waiting"):
            if not {lock for each in self.claims("held") for lock in each.locks}.intersection(claim.locks):
                self.send(Grant(holder=claim.holder, ticket=claim.ticket))
                self.arbitrate()
                return True
        return False

    def complete(self, between=lambda: None):
        """Advance to the end, with the arbiter's part played too."""
        self.advance(between=lambda: (self.arbitrate(), between()))
        return self.complete(between) if self.arbitrate() else self

    def restart(self):
        """Forget all that is not a row."""
        state = self.state
        self.run = Run(State(state.workflow, state.nodes.values(), state.facts.values()))
        self._effects = dict.fromkeys(fx.all_targets(self.state))
        return self.give()

    def replayed(self):
        return fold.replay(entry.record for entry in self.entries)[0]

    def _written_off(self):
        return [event.node for event in self.events(PodWrittenOff)]

    def _object(self):
        return msgspec.convert(
            {"metadata": self.metadata, "spec": self.spec, "status": self.status}, WorkflowObject
        )

    def _bump(self):
        self.metadata["resourceVersion"] = str(int(self.metadata["resourceVersion"]) + 1)

    def _perform(self, effect):
        match effect:
            case fx.CreatePod():
                known = self.pods.get(effect.node)
                again = known and (effect.node in self._written_off() or _run_of(known) < self.workflow.run)
                assert known is None or again, f"{effect.name} was created twice"
                self.created.append(self.state.nodes[effect.node].plan.display_name)
                self.pods[effect.node] = effect.manifest
                outcome = self.script(self.state.nodes[effect.node], effect.manifest)
                ends = None if outcome.seconds is None else self.now + timedelta(seconds=outcome.seconds)
                self.running[effect.node] = ends, outcome
                daemon = self.state.nodes[effect.node].pod.daemon
                return [
                    self.seen(effect.node, pod_status("Running", self.now, ready=outcome.ready and daemon))
                ]
            case fx.FindPod():
                return [inputs.PodMissing(effect.node, effect.uid)]
            case fx.StopPod():
                return [self.ended(effect.node, Outcome(143))] if effect.node in self.running else []
            case fx.ReleasePod() | fx.DeletePod():
                deleted = isinstance(effect, fx.DeletePod) or effect.delete
                self.deleted_pods += [effect.name] * deleted
                return [inputs.PodLetGo(effect.node, deleted, effect.uid)]
            case fx.RemoveStray():
                self.deleted_pods.append(effect.name)
                return [inputs.StrayGone(effect.uid)]
            case fx.FetchFact():
                return [self._fact(effect.subject)]
            case fx.WriteStatus():
                values = {each["path"]: each["value"] for each in effect.patch}
                self.status, self.metadata["labels"] = values["/status"], values["/metadata/labels"]
                self.metadata["finalizers"] = values.get(
                    "/metadata/finalizers", self.metadata.get("finalizers", [])
                )
                origin = names.Origin("ledger", self.workflow.stream, self.workflow.run, effect.seq)
                self.metadata["annotations"] = self.metadata.get("annotations", {}) | {
                    names.ORIGIN: str(origin)
                }
                self.status_writes += 1
                self._bump()
                changes = {
                    "resource_version": self.metadata["resourceVersion"],
                    "labels": self.metadata["labels"],
                    "finalizers": tuple(self.metadata["finalizers"]),
                }
                version = msgspec.structs.replace(self.workflow.object, **changes)
                return [
                    inputs.StatusAccepted(version, msgspec.structs.replace(effect.publication, at=self.now))
                ]
            case fx.CreateBelonging():
                self.belongings[effect.belonging.key] = effect.belonging.manifest
                return [inputs.BelongingSeen(effect.belonging.key, "uid")]
            case fx.RemoveBelonging():
                self.belongings.pop(effect.belonging.key, None)
                return [inputs.BelongingGone(effect.belonging.key)]
            case fx.ReadProgress():
                return [inputs.ProgressRead(effect.node, b"")]
            case fx.ReleaseWorkflow():
                self.metadata["finalizers"] = []
                return [inputs.WorkflowLetGo()]
            case fx.DeleteWorkflow():
                return [inputs.WorkflowMissing(deletion_seen=True)]
        raise AssertionError(effect)

    def _fact(self, subject):
        if subject.kind in RECALLED:
            return inputs.FactFetched(subject, self.recollections.get((subject.kind, subject.name), ""))
        if subject.kind is FactKind.REPOSITORY:
            return inputs.FactFetched(subject, json.dumps(self.environment.settings.artifact_repository))
        if subject.kind is FactKind.IMAGE:
            return inputs.FactFetched(subject, json.dumps({"cmd": ["sh"]}))
        if subject.kind is FactKind.CONFIG_MAP:
            value = self.objects.get(("ConfigMap", subject.name), {}).get("data", {}).get(subject.detail[0])
        else:
            scope, _, name = subject.name.partition("/")
            found = self.objects.get(
                ("ClusterWorkflowTemplate" if scope == "cluster" else "WorkflowTemplate", name)
            )
            value = found and msgspec.json.encode(decode_spec(found["spec"])).decode()
        return inputs.FactFetched(subject, value, error=f"{subject.name} not found" if value is None else "")
