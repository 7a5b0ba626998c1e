"""Tallyflow's side of a comparison with no cluster: the real engine, whose pods end as Argo's did."""

import re
from copy import deepcopy

from tally_controller.engine import effects, inputs
from tally_controller.engine.kinds.pod import TIMED_OUT
from tally_schema.settings import Settings
from tests.conformance.answers import answer_from
from tests.conformance.submitting import resume
from tests.support.world import Outcome, World

_INIT_FAILURE = re.compile(r"(?!main|wait)([\w-]+): Error \(exit code (\d+)\)")
_SETTINGS = Settings(artifact_repository={"s3": {"endpoint": "store", "bucket": "bucket"}})


def replay(case, argo):
    world = _Replay(case, argo).complete()
    while not world.workflow.finished and resume(case, edited := world.object()):
        world.edit(edited["status"], **edited["spec"]).complete()
    return answer_from(case, world.view(), [pod["metadata"]["name"] for pod in world.pods.values()])


class _Replay(World):
    """Also plays admission, the scheduler and the kubelet's deadline, where Argo's answer shows them."""

    def __init__(self, case, argo):
        super().__init__(
            case.workflow, self._outcome, objects=case.supports, settings=_SETTINGS, uid=argo.uid
        )
        self._theirs = {node.id: node for node in argo.nodes}

    def object(self):
        return deepcopy({"spec": self.spec, "status": self.status})

    def _fits_no_host(self, node):
        return "no-such" in str(self.pods[node]["spec"].get("nodeSelector"))

    def _outcome(self, node, manifest):
        theirs = self._theirs.get(node.id)
        if theirs is None:
            # Argo never ran this pod, so all that is known is the names of its outputs.
            declared = self.run.program.blueprint(node.plan.template).template.outputs.parameters
            return Outcome(parameters={each.name: "" for each in declared})
        if theirs.message == TIMED_OUT:
            return Outcome(int(theirs.exit_code), manifest["spec"]["activeDeadlineSeconds"])
        if theirs.exit_code is None:
            return Outcome(1, 1 if _INIT_FAILURE.fullmatch(theirs.message) else None)
        return Outcome(
            int(theirs.exit_code), theirs.seconds, theirs.result, theirs.outputs, tuple(theirs.artifacts)
        )

    def ended(self, node, outcome=None):
        """A pod that is told to stop exits as it did under Argo."""
        theirs = self._theirs.get(node)
        return super().ended(node, None if theirs and theirs.exit_code else outcome)

    def seen(self, node, status, **metadata):
        said = self._theirs[node].message if node in self._theirs else ""
        if status["phase"] == "Failed" and said == TIMED_OUT:
            status = status | {"reason": "DeadlineExceeded", "message": said}
        elif status["phase"] == "Failed" and (failure := _INIT_FAILURE.fullmatch(said)):
            ending = {"terminated": {"exitCode": int(failure[2]), "reason": "Error"}}
            status = {"phase": "Failed", "initContainerStatuses": [{"name": failure[1], "state": ending}]}
        elif self._fits_no_host(node):
            status = {"phase": "Pending"}
        return super().seen(node, status, **metadata)

    def _perform(self, effect):
        theirs = self._theirs.get(getattr(effect, "node", None))
        if isinstance(effect, effects.CreatePod) and theirs and " is invalid: " in theirs.message:
            return [inputs.PodRefused(effect.node, theirs.message.split(" errored: ")[-1], final=True)]
        if isinstance(effect, effects.StopPod) and self._fits_no_host(effect.node):
            del self.running[effect.node]
            return [inputs.PodMissing(effect.node, effect.uid)]
        return super()._perform(effect)
