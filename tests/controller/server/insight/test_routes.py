"""Our own routes, on a ledger that the engine filled with no cluster work."""

from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlencode

import msgspec
import pytest

from tally_ledger.events import EVENT_TYPES, NodeFinished
from tally_ledger.model import Fact, Node, Workflow
from tally_ledger.postgres.database import Database
from tests.support import stories
from tests.support.claimants import Contest
from tests.support.databases import blocking
from tests.support.installation import API, Installation
from tests.support.server import VIEW, Server, new_account


@pytest.fixture(scope="module")
def site(simulated_sandbox, tmp_path_factory, route):
    installation = Installation(simulated_sandbox, None, tmp_path_factory.mktemp("insight"), route)
    ours, theirs = installation.namespace, installation.new_namespace()
    runs = {
        "failed": stories.nightly("failed", ours, labels={"team": "data"}),
        "good": stories.nightly("good", ours, fails=False, day="2026-02-28", minutes_ago=200),
        "retried": stories.nightly("retried", ours, minutes_ago=20),
        "hostile": stories.hostile("hostile", ours),
        "theirs": stories.hostile("theirs", theirs),
    }
    stories.retry(runs["retried"])
    stories.record(installation.database_url, *runs.values())
    account = new_account(installation, VIEW)
    with Server(installation) as server:

        def get(path, status=200, **query):
            return server.call("GET", f"/api/tally/v1/{path}?{urlencode(query)}", account, status=status)

        def of(name, part="", status=200, **query):
            return get(f"workflows/{ours}/{name}/{part}".rstrip("/"), status, **query)

        yield SimpleNamespace(installation=installation, ours=ours, theirs=theirs, runs=runs, get=get, of=of)


def names(answer):
    return [each["name"] for each in answer["items"]]


def test_pages_follow_one_another_by_key_and_show_only_what_the_caller_may_see(site):
    pages = [site.get("workflows", limit=1)]
    while pages[-1]["next"]:
        pages.append(site.get("workflows", limit=1, after=pages[-1]["next"]))
    listed = [name for page in pages for name in names(page)]
    assert (listed[0], set(listed[1:3]), listed[3:]) == ("retried", {"failed", "hostile"}, ["good"])
    assert site.get("namespaces")["items"] == [site.ours]
    site.get("workflows", 403, namespace=site.theirs)


def test_the_list_filters_and_names_the_step_that_failed(site):
    [run] = site.get("workflows", labels="team in (data,web)")["items"]
    assert run["last_failure"] == "join(1): main: OOMKilled (exit code 137)"
    assert names(site.get("workflows", name="oo")) == ["good"]
    assert names(site.get("workflows", name="%")) == []
    assert set(names(site.get("workflows", phase="Failed,Error"))) == {"failed", "hostile"}
    since = site.runs["retried"].workflow.created_at.isoformat()
    assert names(site.get("workflows", since=since)) == ["retried"]


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ({"phase": "Done"}, "phase"),
        ({"after": "yesterday"}, "after"),
        ({"after": "2026-01-01T00:00:00Z_x"}, "after"),
        ({"limit": "0"}, "limit"),
        ({"limit": "501"}, "limit"),
        ({"labels": "a===b"}, "selector"),
        ({"name": "a\x00"}, "name"),
        ({"since": "noon"}, "since"),
    ],
)
def test_a_bad_query_is_refused_by_name(site, query, named):
    assert named in site.get("workflows", 400, **query)["message"]


def test_a_uid_or_a_diff_leads_into_no_other_namespace(site):
    uid = site.runs["theirs"].uid
    site.of(uid, "raw", 404)
    site.of("failed", "diff", 404, **{"with": uid})
    site.of("failed", "diff", 403, **{"with": f"{site.theirs}/theirs"})


def test_events_come_in_pages_and_by_node(site):
    play = site.runs["failed"]
    first = site.of("failed", "events", limit=100)
    rest = site.of("failed", "events", after=first["next"], limit=1000)
    assert [each["seq"] for each in first["items"] + rest["items"]] == [e.record.seq for e in play.entries]
    assert rest["next"] is None
    own = site.of("failed", "events", node=play.node("join(1)").id)["items"]
    assert {each["node_name"] for each in own} == {"join(1)"}
    assert "exited with code 137 (OOMKilled)" in [each["text"] for each in own]


def test_raw_records_and_rows_come_back_byte_for_byte(site):
    play = site.runs["hostile"]
    records = site.of("hostile", "raw")["records"]
    events = [msgspec.convert(each["event"], EVENT_TYPES[each["event"]["type"]]) for each in records]
    ends = [each for each in events if isinstance(each, NodeFinished)]
    assert (len(events), ends) == (len(play.entries), play.events(NodeFinished))
    assert {"said": "nul \x00 and \udcff"} in [each.outputs.parameters for each in ends if each.outputs]
    rows = site.of("hostile", "raw", rows="true")
    assert msgspec.convert(rows["workflow"], Workflow) == play.workflow
    assert {node.id: node for node in msgspec.convert(rows["nodes"], list[Node])} == play.state.nodes
    assert set(msgspec.convert(rows["facts"], list[Fact])) == set(play.state.facts.values())


def test_state_why_and_a_node_can_be_had_as_they_were(site):
    play = site.runs["failed"]
    slow = play.node("extract(7:7)")
    then = site.of("failed", "state", at=(slow.finished_at - timedelta(seconds=1)).isoformat())
    assert then["workflow"]["status"]["nodes"][slow.id]["phase"] == "Running"
    assert site.of("failed", "state", seq=then["seq"]) == then
    assert site.of("failed", f"nodes/{slow.id}", seq=then["seq"])["node"]["phase"] == "Running"
    assert "extract(7:7)" in str(site.of("failed", "why", seq=then["seq"]))
    assert "out of memory" in str(site.of("failed", "why"))
    site.of("failed", f"nodes/{slow.id}", 404, seq=slow.seq - 1)
    site.of("failed", "nodes/%00", 404)
    site.of("failed", "state", 404, at="2001-01-01T00:00:00Z")
    assert site.of("failed", "state", seq=2**40)["seq"] == play.workflow.seq


def test_the_timeline_agrees_with_the_fold_at_every_event_even_across_a_retry(site):
    play = site.runs["retried"]
    answer = site.of("retried", "timeline")
    changes = {each["seq"]: each for each in answer["changes"]}
    told, folded = {}, {}
    for entry in play.entries:
        if change := changes.get(entry.record.seq):
            told[change["id"]] = change["phase"], change.get("superseded", False)
        if entry.node:
            folded[entry.node.id] = entry.node.phase, entry.node.superseded
        assert told == folded
    assert len(answer["nodes"]) > len(folded)
    assert site.of("retried", "timeline", after=answer["seq"])["changes"] == []


def test_a_step_has_its_attempts_from_every_run(site):
    answer = site.of("retried", f"nodes/{site.runs['retried'].node('join').id}")
    attempts = [(each.get("run", 1), each["plan"]["index"], each["phase"]) for each in answer["attempts"]]
    assert attempts == [(1, 0, "Failed"), (1, 1, "Failed"), (2, 0, "Succeeded")]
    rows = site.of("failed", "attempts")["items"]
    assert [each["reason"] for each in rows if each["template"] == "spark"] == ["OOMKilled"] * 2


@pytest.mark.parametrize(("name", "joins"), [("failed", ["join(0)", "join(1)"]), ("good", ["join(0)"])])
def test_the_critical_path_goes_through_the_slowest_item(site, name, joins):
    steps = [each.removeprefix(f"{name}.") for each in names(site.of(name, "critical-path"))]
    assert steps[: 2 + len(joins)] == ["plan", "extract(7:7)", *joins]


def test_a_preview_names_the_steps_that_a_retry_would_run(site):
    assert {name.partition("(")[0] for name in names(site.of("failed", "retry-preview"))} == {
        "join",
        "onExit",
    }
    assert "plan" in names(
        site.of("failed", "retry-preview", selector="displayName=plan", restartSuccessful=1)
    )
    assert "Cannot retry good" in site.of("good", "retry-preview", 400)["message"]


def test_a_diff_has_the_parameter_that_differed(site):
    expected = {"section": "inputs", "subject": "(workflow) day", "a": "2026-02-28", "b": "2026-03-01"}
    assert expected in site.of("good", "diff", **{"with": "failed"})["items"]


def test_a_cron_workflow_has_its_next_run_or_its_problem(site):
    for name, schedule in (("hourly", "0 * * * *"), ("broken", "whenever")):
        body = stories.cron(name, schedule)
        site.installation.sandbox.request("POST", f"{API}/namespaces/{site.ours}/cronworkflows", body)
    broken, hourly = site.get("cron")["items"]
    assert (hourly["state"], hourly["next_run"][-7:]) == ("Active", ":00:00Z")
    assert broken["state"] == "Invalid"
    assert "whenever" in broken["problem"]


def test_a_shared_lock_counts_the_claims_of_a_hidden_namespace_without_naming_them(site):
    async def contend():
        async with Database.open(site.installation.database_url, size=1) as database:
            contest = await Contest.on(database)
            await contest.workflow("secret", namespace=site.theirs).ask(f"{site.ours}/Mutex/shared")
            await contest.workflow("aloof", namespace=site.theirs).ask(f"{site.theirs}/Mutex/private")
            await contest.settle()
            await contest.workflow("waiter", namespace=site.ours).ask(f"{site.ours}/Mutex/shared")

    blocking(contend())
    try:
        for answer in (site.get("locks"), site.get("locks", namespace=site.ours)):
            [lock] = answer["items"]
            assert (lock["name"], lock["size"], lock["held"], lock["waiting"]) == ("shared", 1, 1, 1)
            assert [each["workflow_name"] for each in lock["claims"]] == ["waiter"]
    finally:
        site.installation.sql("DELETE FROM ledger.workflows WHERE name = 'waiter'")
