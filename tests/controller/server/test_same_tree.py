"""`argo get` draws from our ledger the tree that it draws from what Argo recorded for the same manifest."""

import os
import re
import uuid

import pytest

from tally_ledger.postgres.database import Database
from tests.conformance.answers import Shelf
from tests.conformance.comparison import _rewordings
from tests.conformance.corpus import OWN, find_cases
from tests.conformance.replay import _Replay
from tests.support.argo_cli import argo
from tests.support.databases import blocking
from tests.support.history import Writer
from tests.support.installation import API, Installation
from tests.support.server import VIEW, Server, new_account

# None starts two loops side by side in one second: `argo` orders their items by chance, for Argo too.
SHAPES = (
    "dag-nested",
    "depends-results",
    "exit-handler-retried",
    "exit-hooks-in-steps",
    "hooks-on-steps-and-tasks",
    "loop-aggregation",
    "loop-partly-skipped",
    "recursion",
    "retry-in-dag",
    "fail-fast-waits",
    "steps-failure",
    "template-refs",
)
CASES = {case.name: case for case in find_cases(OWN)}


class Run(_Replay):
    """The engine, with pods that end as Argo's did, under a UID of its own."""

    stored = 0

    def _object(self):
        self.metadata["uid"] = str(uuid.uuid5(uuid.NAMESPACE_URL, self.metadata["name"]))
        return super()._object()


@pytest.fixture(scope="module")
def site(simulated_sandbox, tmp_path_factory, route):
    site = Installation(simulated_sandbox, None, tmp_path_factory.mktemp("tree"), route)
    site.runs = {name: Run(CASES[name], Shelf().get(CASES[name])).advance() for name in SHAPES}

    async def save():
        async with Database.open(site.database_url, size=1) as database:
            await Writer(database).save(*site.runs.values())

    blocking(save())
    site.viewer = new_account(site, VIEW, "default")
    with Server(site) as site.server:
        yield site


def as_argo_kept_it(answer, ours):
    """A recorded answer has no times, so ours stand in. So does a message that differs only by wording that
    `allowances.yaml` lists. Nothing else of ours does."""
    nodes = {}
    for node in answer.nodes:
        scope, _, rest = node.template.partition("/")
        reference = dict(zip(("name", "template"), rest.split("/"), strict=False))
        message = ours["status"]["nodes"][node.id].get("message", "")
        nodes[node.id] = {
            "id": node.id,
            "name": node.name,
            "displayName": node.display_name,
            "type": node.type,
            "phase": node.phase,
            "boundaryID": node.boundary,
            "children": node.children,
            "message": message if _rewordings(node.message, message) else node.message,
            **(
                {"templateRef": reference | {"clusterScope": scope == "cluster"}}
                if rest
                else {"templateName": scope}
            ),
            **{time: ours["status"]["nodes"][node.id][time] for time in ("startedAt", "finishedAt")},
        }
    metadata = {"name": ours["metadata"]["name"]}
    return ours | {"metadata": metadata, "status": {"phase": answer.phase, "nodes": nodes}}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_tree_is_the_one_that_argo_draws(site, shape):
    answer, run = Shelf().get(CASES[shape]), site.runs[shape]
    path = f"{API}/namespaces/{site.namespace}/workflows"
    site.sandbox.request("POST", path, as_argo_kept_it(answer, run.view()))
    command = ("get", "--no-color", run.workflow.name)
    theirs = argo(*command, "--namespace", site.namespace, env=os.environ | site.sandbox.env()).stdout
    ours = site.server.argo(site.viewer, *command).stdout

    def tree(text):
        return re.split(r"\nSTEP +TEMPLATE.*\n", text)[1].splitlines()

    assert tree(ours) == tree(theirs)
    assert all(pod in ours for pod in answer.pods)
