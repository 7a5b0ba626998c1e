"""From a file or a template's name, and the flags, to objects in the cluster."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tally_controller.cli.lint import STDIN, check_to_submit, read_to_submit
from tally_controller.cli.session import Session, Target
from tally_controller.cli.terminal import say
from tally_controller.engine.names import INSTANCE, STORED_SPEC
from tally_controller.engine.observed import Heading
from tally_controller.kube.api import (
    CLUSTER_WORKFLOW_TEMPLATES,
    CONFIG_MAPS,
    SECRETS,
    WORKFLOW_TEMPLATES,
    Cluster,
    Refused,
    Resource,
)
from tally_controller.operations import Body, SubmitOptions, submitting
from tally_controller.operations.finding import part
from tally_controller.operations.options import own_part
from tally_controller.operations.submitting import as_new, explained, name_of
from tally_schema.errors import BadInput, TallyError

TEMPLATES = {"WorkflowTemplate": WORKFLOW_TEMPLATES, "ClusterWorkflowTemplate": CLUSTER_WORKFLOW_TEMPLATES}
FIXTURES = {"ConfigMap": CONFIG_MAPS, "Secret": SECRETS, "ServiceAccount": Resource("serviceaccounts")}
"""Applied as well in a throwaway sandbox, which nobody could have prepared."""
_DEFAULTS_SECONDS = 10


@dataclass(frozen=True)
class Submission:
    workflows: list[Body]
    others: list[Body]

    @classmethod
    async def read(cls, files: tuple[str, ...], options: SubmitOptions, target: Target) -> "Submission":
        for file in files:
            # The parser lets these through only so that a lone - can mean standard input.
            if file.startswith("-") and file != STDIN:
                raise BadInput(f"Unknown option {file}. For a file of that name, write ./{file}.")
        bodies: list[Body] = []
        for file in files:
            documents = read_to_submit(file, partial(_edit, options))
            try:
                check_to_submit(file, documents)
            except BadInput:
                # Only now, so that a dry run of a manifest that stands on its own needs no connection.
                check_to_submit(file, documents, await _workflow_defaults(target))
            bodies += [document.body for document in documents]
        workflows = [body for body in bodies if body.get("kind") == "Workflow"]
        if not workflows:
            raise BadInput(
                f"{', '.join(files)}: found no Workflow. Add one with a workflowTemplateRef, or apply "
                "these with kubectl and use `tally submit --from workflowtemplate/NAME` or cronwf/NAME."
            )
        for body in workflows:
            if STORED_SPEC in part(part(body, "metadata"), "annotations") and not body["spec"].get(
                "templates"
            ):
                raise BadInput(
                    f"Most of the spec of {name_of(body)} is in a ledger, and not in this file: use "
                    "`tally resubmit`, or submit what `tally get -o yaml` prints."
                )
        return cls(workflows, [body for body in bodies if body.get("kind") != "Workflow"])

    @classmethod
    async def of_source(cls, source: str, options: SubmitOptions, target: Target) -> "Submission":
        """Only a CronWorkflow has to be read from the cluster."""
        spelling, _, name = source.partition("/")
        if not name:
            raise BadInput(f"--from takes KIND/NAME, as in workflowtemplate/build, not {source!r}.")
        if (kind := submitting.source_kind(spelling)) == "CronWorkflow":
            async with Session.open(target, ledger="unused") as session:
                body = await submitting.from_cron_workflow(await session.cluster(), session.namespace, name)
        else:
            body = submitting.from_template(name, cluster_scope=kind == "ClusterWorkflowTemplate")
        _edit(options, body)
        return cls([body], [])

    def namespace(self, flag: str | None) -> str | None:
        """The one that the manifests or the flag name, if any does."""
        bodies = [*self.workflows, *(each for each in self.others if each.get("kind") == "WorkflowTemplate")]
        named = {name for body in bodies if (name := (body.get("metadata") or {}).get("namespace"))}
        if len(every := named | ({flag} if flag is not None else set())) > 1:
            raise BadInput(
                f"The manifests and -n must agree on one namespace, not {' and '.join(sorted(every))}."
            )
        return next(iter(every), None)

    def assign_to(self, instance_id: str) -> None:
        """Leave the workflows to the controller with this instance id, or with none."""
        for body in self.workflows:
            labels = own_part(own_part(body, "metadata"), "labels")
            labels.pop(INSTANCE, None)
            labels.update({INSTANCE: instance_id} if instance_id else {})

    async def send(self, session: Session, kinds: Mapping[str, Resource] = TEMPLATES) -> list[Body]:
        """Apply the objects of these kinds, then create the workflows. Gives those, as created."""
        cluster, namespace = await session.cluster(), session.namespace
        for body in self.others:
            kind, name = str(body.get("kind")), name_of(body)
            if kind not in kinds:
                say(f"warning: {kind} {name} was not applied: use kubectl for it")
                continue
            await _apply(cluster, kinds[kind], "" if kind.startswith("Cluster") else namespace, body)
            say(f"Applied {kind} {name}")
        for body in self.workflows:
            await submitting.require_template(cluster, namespace, body)
        return [await session.create(as_new(body, namespace)) for body in self.workflows]


def warn_of_unused(parameters: Mapping[str, str], spec: Body) -> None:
    mentioned = set(re.findall(r"[\w-]+", json.dumps(spec))) if parameters else set()
    for name in parameters:
        if name not in mentioned and not mentioned & {"workflowTemplateRef", "templateRef"}:
            declared = (spec.get("arguments") or {}).get("parameters") or []
            known = ", ".join(str(each.get("name")) for each in declared) or "none"
            say(f"warning: the workflow does not use a parameter {name!r} (it declares {known})")


async def _workflow_defaults(target: Target) -> Body:
    """Empty if they cannot be had, so that the manifest's own faults are what is reported."""
    with suppress(TallyError, TimeoutError):
        async with asyncio.timeout(_DEFAULTS_SECONDS), Session.open(target) as session:
            return await session.workflow_defaults()
    return {}


def _edit(options: SubmitOptions, body: Body) -> None:
    warn_of_unused(options.parameters, body.get("spec") or {})
    options.apply(body)


async def _apply(cluster: Cluster, resource: Resource, namespace: str, body: Body) -> None:
    if await cluster.get(resource, namespace, name_of(body), Heading) is None:
        try:
            await cluster.create(resource, namespace, as_new(body, namespace), Heading)
        except Refused as refused:
            raise explained(refused, resource, body) from None
    elif resource in TEMPLATES.values():
        whole_spec = [{"op": "add", "path": "/spec", "value": body["spec"]}]
        await cluster.patch(resource, namespace, name_of(body), whole_spec, Heading)
