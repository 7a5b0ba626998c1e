"""Postgres and a watch must agree on which workflows a search is about."""

from datetime import timedelta
from itertools import count

from tally_ledger.labels import parse
from tally_ledger.model import Phase
from tally_ledger.postgres import lookup
from tally_ledger.search import Search
from tests.support.history import Play, Writer
from tests.support.manifests import shell, spec
from tests.support.world import EPOCH, Outcome

PHASE, COMPLETED = "workflows.argoproj.io/phase", "workflows.argoproj.io/completed"
DAY = timedelta(days=1)


def labelled(selector):
    return Search(labels=tuple(parse(selector)))


SEARCHES = [
    (Search(), "a ab b c"),
    (Search(namespaces=frozenset({"one"})), "a ab"),
    (Search(namespaces=frozenset({"one", "two"})), "a ab b"),
    (Search(namespaces=frozenset()), ""),
    (Search(except_namespace="one", except_name="c"), "b"),
    (Search(name="a"), "a"),
    (Search(name_prefix="a"), "a ab"),
    (Search(name_part="b"), "ab b"),
    (Search(name_prefix="_"), ""),
    (Search(name_part="%"), ""),
    (Search(phases=frozenset({Phase.FAILED, Phase.RUNNING})), "ab c"),
    (Search(created_after=EPOCH + DAY), "b c"),
    (Search(started_after=EPOCH + DAY, finished_before=EPOCH + 9 * DAY), "b"),
    (Search(started_before=EPOCH + DAY / 2), "a ab"),
    (labelled("team=x"), "a b"),
    (labelled("team=x,team=y"), ""),
    (labelled("team=x,team"), "a b"),
    (labelled("team=x,!team"), ""),
    (labelled("team!=x"), "ab c"),
    (labelled("team in (x,y),example.com/tier"), "a"),
    (labelled("team in (y,z)"), "ab"),
    (labelled("team notin (x,y)"), "c"),
    (labelled("!team"), "c"),
    (labelled("example.com/tier="), "a"),
    (labelled(f"{PHASE} in (Failed,Error)"), "ab"),
    (labelled(f"{COMPLETED}!=true"), "c"),
    (labelled(f"{COMPLETED}=true,{PHASE}=Running"), ""),
]


async def stored(database):
    def play(name, namespace, day, code=0, **labels):
        at = EPOCH + day * DAY
        return Play(
            spec(shell("work")),
            lambda *_: Outcome(code),
            name=name,
            namespace=namespace,
            at=at,
            labels=labels,
        )

    plays = [
        play("a", "one", 0, team="x", **{"example.com/tier": ""}).advance(),
        play("ab", "one", 0, code=1, team="y").advance(),
        play("b", "two", 1, team="x").advance(),
        Play(
            spec({"name": "gate", "suspend": {}}), name="c", namespace="three", at=EPOCH + 2 * DAY
        ).advance(),
    ]
    await Writer(database).save(*plays)
    return plays


async def test_each_search_finds_the_same_in_postgres_as_in_memory(database):
    plays = await stored(database)
    async with database.transaction(snapshot=True) as connection:
        for search, expected in SEARCHES:
            found = sorted(each.workflow.name for each in await lookup.search(connection, search, 10))
            matching = [each.workflow.name for each in plays if search.matches(each.workflow)]
            assert found == matching == expected.split(), search
        assert await lookup.every_namespace(connection) == ["one", "three", "two"]


async def test_pages_by_place_and_by_offset_hold_each_workflow_once_newest_first(database):
    await stored(database)
    async with database.transaction(snapshot=True) as connection:
        whole, after = await lookup.search(connection, Search(), 10), None
        assert [each.workflow.name for each in whole[:2]] == ["c", "b"]
        for skip, expected in zip(count(), whole, strict=False):
            assert await lookup.search(connection, Search(), 1, skip=skip) == [expected]
            assert await lookup.search(connection, Search(), 1, after=after) == [expected]
            after = expected.place
        assert await lookup.search(connection, Search(), 1, after=after) == []


async def test_only_the_live_and_the_lately_changed_are_astir(database):
    await stored(database)
    async with database.transaction(snapshot=True) as connection:
        for namespaces, day, expected in ((None, 9, "c"), (None, 1, "b c"), (["one"], 0, "a ab")):
            marks = await lookup.astir(connection, namespaces, EPOCH + day * DAY)
            assert sorted(mark.name for mark in marks.values()) == expected.split()
