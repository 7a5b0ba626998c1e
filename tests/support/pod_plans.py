"""Pods built from small pieces of a manifest."""

import msgspec

from tally_controller.engine.podspec import PodPlan, build_pod
from tally_schema.manifest import Template, WorkflowSpec
from tally_schema.settings import Settings


def _no_look_up(image, secrets):
    raise AssertionError(f"nothing should have asked about {image}")


def pod_for(template, spec=None, **changes):
    fields = {
        "name": "flow-step-1",
        "namespace": "default",
        "workflow_name": "flow",
        "workflow_uid": "0000-1111",
        "node_id": "flow-1",
        "node_name": "flow[0].step",
        "spec": msgspec.convert(spec or {}, WorkflowSpec),
        "template": msgspec.convert(template, Template),
        "fill": lambda value: value,
        "settings": Settings(),
        "entrypoint_of": _no_look_up,
    }
    return build_pod(PodPlan(**fields | changes))


def outputs(**paths):
    """A template's `outputs`, with a parameter for each path."""
    return {"parameters": [{"name": name, "valueFrom": {"path": str(path)}} for name, path in paths.items()]}


def container(pod, name="main"):
    everyone = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return next(each for each in everyone if each["name"] == name)
