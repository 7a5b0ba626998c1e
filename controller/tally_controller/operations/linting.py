"""Checks an object as `tally lint` does, with the templates that it refers to read from the cluster."""

import asyncio

from tally_controller.kube.api import CLUSTER_WORKFLOW_TEMPLATES, WORKFLOW_TEMPLATES, Cluster, Refused
from tally_controller.operations.bundle import examine_object
from tally_controller.operations.finding import Body
from tally_ledger.postgres import specs
from tally_ledger.postgres.database import Database
from tally_schema.manifest import WorkflowSpec, decode_spec
from tally_schema.problems import Invalid, Problem

# Each round follows references one step further. What lies beyond these is checked when the workflow starts.
_ROUNDS = 8
_MOST_TEMPLATES = 200

_Key = tuple[str, bool]


class _Shelves:
    """A `Library` that notes what it is asked for and does not have."""

    def __init__(self) -> None:
        self.known: dict[_Key, WorkflowSpec | Invalid | None] = {}
        self.wanted: dict[_Key, None] = {}

    def __call__(self, name: str, cluster_scope: bool) -> WorkflowSpec | None:
        if (name, cluster_scope) not in self.known:
            self.wanted[name, cluster_scope] = None
        if isinstance(found := self.known.get((name, cluster_scope)), Invalid):
            raise found
        return found


async def lint(
    cluster: Cluster,
    namespace: str,
    body: Body,
    *,
    submitting: bool = False,
    database: Database | None = None,
) -> list[Problem]:
    """Gives the warnings, or raises `Invalid`. `body` is of any kind that `tally lint` knows. The
    database has the controller's workflowDefaults."""
    shelves, defaults = _Shelves(), await specs.defaults(database) if database else None
    for _ in range(_ROUNDS):
        # In a thread, because a spec of megabytes takes seconds.
        findings = await asyncio.to_thread(
            examine_object, body, shelves, submitting=submitting, defaults=defaults
        )
        wanted = [key for key in shelves.wanted if key not in shelves.known]
        if not wanted or len(shelves.wanted) > _MOST_TEMPLATES:
            break
        for key in wanted:
            shelves.known[key] = await _read(cluster, namespace, *key)
    if findings.problems:
        raise Invalid(findings.problems)
    return findings.warnings


async def read_template(cluster: Cluster, namespace: str, name: str, cluster_scope: bool) -> Body | None:
    """None if it is missing, and empty if we may not read it: the controller may still be allowed to."""
    try:
        if cluster_scope:
            return await cluster.get(CLUSTER_WORKFLOW_TEMPLATES, "", name, Body)
        return await cluster.get(WORKFLOW_TEMPLATES, namespace, name, Body)
    except Refused as refused:
        if refused.status == 403:
            return {}
        raise


async def _read(
    cluster: Cluster, namespace: str, name: str, cluster_scope: bool
) -> WorkflowSpec | Invalid | None:
    found = await read_template(cluster, namespace, name, cluster_scope)
    if found is None:
        return Invalid([Problem((), "it was not found")])
    try:
        return decode_spec(found.get("spec")) if found else None
    except Invalid as error:
        return error
