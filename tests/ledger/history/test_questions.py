"""Each question in docs/history.md, asked by a reader, of runs whose answers are known."""

from datetime import UTC, datetime, timedelta

import pytest

from tally_ledger.commands import Resume, Retry
from tally_ledger.postgres import mailbox
from tally_ledger.postgres.database import Database
from tests.support.databases import blocking, new_database
from tests.support.history import Placed, Play, Writer, ask, documented_questions, login, role_of
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.reruns import STORE, Thorough, reading, writing
from tests.support.world import Outcome

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
NIGHT = TODAY - timedelta(days=1) + timedelta(hours=3, minutes=10)
LONG_AGO = NIGHT - timedelta(days=21)
CREATOR = "workflows.argoproj.io/creator"


def sized(name, cpu, memory, **fields):
    template = shell(name, **fields)
    template["container"]["resources"] = {"requests": {"cpu": cpu, "memory": memory}}
    return template


BUILD = {
    "kind": "WorkflowTemplate",
    "metadata": {"name": "build"},
    "spec": spec(
        dag(
            call("fetch", "compile"),
            call("lint", "compile", dependencies=["fetch"]),
            call("test", "test", dependencies=["fetch"]),
        ),
        sized("compile", "500m", "64Mi"),
        sized("test", "2", "1Gi", retryStrategy={"limit": 1, "backoff": {"duration": "10s"}}),
        arguments={"parameters": [{"name": "commit"}]},
    ),
}


def build(name, at, commit, failures, digest="a" * 64):
    """Each pod is pending for 5 s. `fetch` and `lint` run for 60 s, and each try of `test` for 120 s."""

    def script(node, _):
        if node.plan.call != "test":
            return Placed(seconds=60, pending=5, host="small", digest=digest)
        killed = {"exit_code": 137, "reason": "OOMKilled"} if node.plan.index < failures else {}
        return Placed(seconds=120, pending=5, host=f"big-{node.plan.index}", **killed)

    workflow = {
        "workflowTemplateRef": {"name": "build"},
        "arguments": {"parameters": [{"name": "commit", "value": commit}]},
    }
    labels = {"team": "web", CREATOR: "ada"}
    return Play(workflow, script, objects=[BUILD], name=name, namespace="ci", at=at, labels=labels).advance()


def release(name):
    workflow = spec(steps(call("approve", "gate")), {"name": "gate", "suspend": {}})
    return Play(workflow, name=name, namespace="ci", at=NIGHT).advance(30)


def lineage():
    """Too long ago for this week's questions. `export-1` wrote its folder only when it was retried."""

    def play(name, template, days, script=None):
        when = LONG_AGO + timedelta(days=days)
        return Thorough(
            spec(template), script, name=name, namespace="data", at=when, settings=STORE
        ).advance()

    def export(node, _):
        return Outcome(saved=("out",)) if node.run > 1 else Outcome(1)

    writer = play("export-1", writing("export", "sales"), 0, export)
    writer.send(Retry())
    return (
        writer.advance(),
        play("before", reading("load", all={"s3": {"key": "sales"}}), -1),
        play("report-1", reading("load", all={"s3": {"key": "sales"}}), 1),
        play("audit-1", reading("check", part={"s3": {"key": "sales/eu.csv"}}), 2),
        play("other", reading("load", all={"s3": {"key": "sales-2"}}), 2),
    )


async def populate(url):
    train = Play(
        spec(sized("train", "4", "8Gi")),
        lambda *_: Placed(seconds=1800, pending=100, host="gpu"),
        name="train-1",
        namespace="ml",
        at=NIGHT,
        labels={"team": "research"},
    ).advance()
    approved, approver = release("release-1"), await login(url, "operate")
    async with Database.open(url) as database, Database.open(approver) as operating:
        writer = Writer(database)
        await writer.save(
            build("build-0", LONG_AGO, "f00d", failures=1),
            build("build-1", NIGHT, "f00d", failures=1),
            build("build-2", NIGHT + timedelta(hours=1), "beef", failures=0, digest="b" * 64),
            build("build-3", NIGHT + timedelta(hours=2), "f00d", failures=2),
            train,
            approved,
            release("release-2"),
            *lineage(),
        )
        await mailbox.post(operating, approved.workflow, Resume(), key="approval")
        [(mail, _)] = await writer.store.mail([approved.workflow.shard])
        await writer.save(approved.give(mail))
    return await login(url, "read"), role_of(approver)


@pytest.fixture(scope="module")
def history(postgres, route):
    return blocking(populate(route(new_database(postgres.url))))


def week(at):
    return (at - timedelta(days=at.weekday())).replace(hour=0, minute=0)


def answers(approver):
    clean, retried = 65 + 125, 65 + 125 + 10 + 125
    web_core_seconds = 6 * 60 * 0.5 + 5 * 120 * 2
    return {
        "The latest failures in a namespace": [
            ("build-3", NIGHT + timedelta(hours=2, seconds=retried), None, {"commit": "f00d"})
        ],
        "The steps of one run": [
            ("fetch", "Succeeded", 0, 65),
            ("lint", "Succeeded", 0, 65),
            ("test(0)", "Failed", 137, 125),
            ("test(1)", "Succeeded", 0, 125),
        ],
        "The flakiest steps": [("build", "test", 2, 0.5)],
        "p95 duration by template and week": [
            ("build", week(LONG_AGO), 1, retried),
            ("build", week(NIGHT), 2, pytest.approx(clean + 0.95 * (retried - clean))),
        ],
        "OOM kills by host": [("big-0", 2, 1024), ("big-1", 1, 1024)],
        "CPU-hours requested by team": [("research", 2), ("web", pytest.approx(web_core_seconds / 3600))],
        "What was running at 03:12 yesterday": [
            ("build-1", "lint", "small"),
            ("build-1", "test(0)", "big-0"),
            ("train-1", "train-1", "gpu"),
        ],
        "What made a run slow": [
            ("build-1.fetch", 65, None),
            ("build-1.test(0)", 125, 0),
            ("build-1.test(1)", 125, 10),
        ],
        "Where pods spend their time": [
            ("ci", 0, 5, pytest.approx((6 * 60 + 5 * 120) / 11)),
            ("ml", 0, 100, 1800),
        ],
        "What has been stuck for an hour": [("release-2", "release-2[0].approve", "person", None)],
        "Which tags have moved": [("busybox", 2)],
        "Which runs were given a value": [
            ("build-1", "Succeeded", "claimed:ada"),
            ("build-3", "Failed", "claimed:ada"),
        ],
        "What a retry ran again": [("export-1", 1, "Failed", 1), ("export-1", 2, "Succeeded", 0)],
        "Who read what a workflow wrote": [
            ("out", "sales", "report-1", "load", True),
            ("out", "sales/eu.csv", "audit-1", "check", None),
        ],
        "Who approved a release": [(NIGHT + timedelta(seconds=30), f"login:{approver}", True)],
    }


@pytest.mark.parametrize("question", sorted(documented_questions().keys() | answers("").keys()))
async def test_a_documented_question_gets_the_right_answer(history, question):
    reader, approver = history
    # The questions ask about yesterday, and midnight may have passed since this module was loaded.
    query = documented_questions()[question].replace("current_date", f"date '{TODAY.date()}'")
    assert await ask(reader, query) == answers(approver)[question]
