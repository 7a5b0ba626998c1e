"""The workflows that every contender is given."""

import random
from dataclasses import dataclass

import msgspec

from tests.support.manifests import call, shell, simulated_step, spec, steps

_PADDING_EACH = 2000


@dataclass(frozen=True)
class Work:
    """`length` steps in sequence, each of `width` plain pods. With no steps it ends without a pod."""

    name: str
    length: int = 1
    width: int = 1
    size: int = 0
    """Of the spec. Templates that do not run make it up, with text that no other workflow has."""
    seconds: tuple[float, ...] = (0,)
    """How long pods run on the simulated node. The steps take these in turn."""
    hold: bool = False

    def template(self, step):
        turn = step % len(self.seconds)
        if not (self.seconds[turn] or self.hold):
            template = shell(f"work-{turn}")
        else:
            template = simulated_step(f"work-{turn}", seconds=self.seconds[turn], hold=self.hold)
        template["container"]["imagePullPolicy"] = "IfNotPresent"
        return template

    def manifest(self):
        loop = {"withSequence": {"count": str(self.width)}} if self.width > 1 else {}
        calls = [call(f"step-{step}", self.template(step)["name"], **loop) for step in range(self.length)]
        calls = calls or [call("skipped", "work-0", when="false")]
        body = spec(steps(*calls), *map(self.template, range(len(self.seconds))))
        text, missing = random.Random(self.name), self.size - len(msgspec.json.encode(body))
        for index in range(round(missing / _PADDING_EACH)):
            body["templates"].append(shell(f"spare-{index}", f"echo {text.randbytes(958).hex()}"))
        return {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Workflow",
            "metadata": {"name": self.name},
            "spec": body,
        }


def many(count, prefix="wf", **shape):
    return [Work(f"{prefix}-{index}", **shape) for index in range(count)]
