"""Finds the Workflows in files and folders, each under a fixed name and with the objects that it needs."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path

import msgspec

from tally_schema.reading import read_file

OWN = Path(__file__).parent / "manifests"

_SUPPORTING = ("ConfigMap", "Secret", "WorkflowTemplate", "ClusterWorkflowTemplate")


class Case(msgspec.Struct, frozen=True):
    path: Path
    workflow: dict
    supports: list[dict]
    """The ConfigMaps, Secrets and templates that it names, directly or through one another."""

    @property
    def name(self):
        return self.workflow["metadata"]["name"]

    @property
    def digest(self):
        """Changes with anything that a controller could read, so that a stale answer is noticed."""
        text = json.dumps([self.workflow, self.supports], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def expects(self, what):
        """The manifest's own `expect/...` annotation, or None."""
        return self.workflow["metadata"].get("annotations", {}).get(f"expect/{what}")

    def values_of(self, key):
        """What any field of that name holds, at any depth, here or in a supporting object."""
        return [value for name, value in _fields([self.workflow, self.supports]) if name == key]


def find_cases(place):
    """Supporting objects may be anywhere in the folder, or for a single file in the folder around it."""
    place = place.resolve()
    files = sorted((place if place.is_dir() else place.parent).rglob("*.yaml"))
    return [case for file in (files if place.is_dir() else [place]) for case in _cases_in(file, files)]


def _cases_in(file, neighbours):
    workflows = [body for body in _objects(file) if body.get("kind") == "Workflow"]
    for index, workflow in enumerate(workflows):
        metadata = {
            key: value
            for key, value in workflow.get("metadata", {}).items()
            if key not in ("generateName", "namespace")
        }
        named = workflow | {"metadata": metadata | {"name": _fixed_name(file, index)}}
        yield Case(file, named, _supports(workflow, [*neighbours, file]))


def _fixed_name(file, index):
    """Node ids and pod names are hashes of this. Files from elsewhere add their folder, as stems repeat."""
    words = file.stem if file.parent == OWN.resolve() else f"{file.parent.name}-{file.stem}"
    suffix = f"-{index + 1}" if index else ""
    return re.sub(r"[^a-z0-9]+", "-", words.lower())[: 63 - len(suffix)].strip("-") + suffix


def _supports(workflow, files):
    """Of two objects with one name, that in the later file counts."""
    available = {
        (body["kind"], body["metadata"]["name"]): body
        for file in files
        for body in _objects(file)
        if body.get("kind") in _SUPPORTING and "name" in body.get("metadata", {})
    }
    found, unread = {}, [workflow]
    while unread:
        for key in _references(unread.pop()):
            if key in available and key not in found:
                found[key] = available[key]
                unread.append(found[key])
    return [found[key] for key in sorted(found)]


def _references(body):
    for field, value in _fields(body):
        if field in ("templateRef", "workflowTemplateRef"):
            yield "Cluster" * bool(value.get("clusterScope")) + "WorkflowTemplate", value.get("name")
        elif field in ("configMap", "configMapKeyRef", "configMapRef"):
            yield "ConfigMap", value.get("name")
        elif field in ("secret", "secretKeyRef", "secretRef") and isinstance(value, dict):
            yield "Secret", value.get("name") or value.get("secretName")


def _fields(value):
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _fields(item)


@cache
def _objects(file):
    return [document.body for document in read_file(file)]
