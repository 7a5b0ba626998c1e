"""What a client is shown of a workflow, and what it is told of a change."""

import asyncio
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tally_controller.server.argo.audience import Audience
from tally_controller.server.fields import Fields
from tally_controller.server.memory import Memory
from tally_ledger.labels import parse
from tally_ledger.model import Gone, ObjectVersion, Phase, Workflow
from tally_ledger.search import Search
from tests.support.world import EPOCH

DOCUMENT = {"a": {"b": 1, "bc": 2}, "items": [{"x": 1, "y": {"z": 2}}, {"y": 3}]}
HOUR = timedelta(hours=1)
RUNNING = Workflow(
    stream="s",
    namespace="n",
    name="w",
    shard=0,
    created_at=EPOCH,
    updated_at=EPOCH,
    object=ObjectVersion(uid="s", resource_version="1"),
    seq=2,
    phase=Phase.RUNNING,
)
ENDED = replace(RUNNING, seq=3, phase=Phase.FAILED, updated_at=EPOCH + 2 * HOUR)
DELETED = replace(ENDED, seq=4, gone=Gone.DELETED)
UNFINISHED = Search(labels=tuple(parse("workflows.argoproj.io/completed=false")))


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ("", DOCUMENT),
        ("a.b", {"a": {"b": 1}}),
        ("a,a.b", {"a": DOCUMENT["a"]}),
        ("items.y", {"items": [{"y": {"z": 2}}, {"y": 3}]}),
        ("-a,items.y.z", {"items": [{"x": 1, "y": {}}, {"y": 3}]}),
        ("nothing", {}),
    ],
)
def test_fields_keep_or_leave_out_paths(fields, shown):
    assert Fields.parse(fields).select(DOCUMENT) == shown


@pytest.mark.parametrize(
    ("audience", "versions", "told"),
    [
        (Audience(Search()), [RUNNING, RUNNING, ENDED, RUNNING, DELETED], "ADDED - MODIFIED - DELETED"),
        (Audience(Search()), [DELETED], "-"),
        (Audience(Search(), "s"), [DELETED], "ADDED"),
        (Audience(Search(), "namesake"), [ENDED], "-"),
        (Audience(UNFINISHED), [RUNNING, ENDED, replace(RUNNING, seq=9)], "ADDED DELETED ADDED"),
        (Audience(Search(), listed_at=EPOCH + HOUR), [RUNNING, ENDED], "- MODIFIED"),
        (Audience(Search(), listed_at=EPOCH - HOUR), [RUNNING], "ADDED"),
        (Audience(UNFINISHED, listed_at=EPOCH + HOUR), [ENDED], "DELETED"),
        (Audience(Search(name="other"), listed_at=EPOCH + HOUR), [ENDED], "-"),
    ],
)
def test_a_watch_tells_of_each_version_once_and_in_order(audience, versions, told):
    assert [audience.tell(each) or "-" for each in versions] == told.split()


async def test_an_answer_is_fetched_once_for_all_and_a_failure_is_not_kept():
    memory, answers = Memory(seconds=600, most=1), iter([OSError(), 1, 2, 3, 4])

    async def fetch():
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    with pytest.raises(OSError):  # noqa: PT011
        await memory.recall("a", fetch)
    assert await asyncio.gather(memory.recall("a", fetch), memory.recall("a", fetch)) == [1, 1]
    assert [await memory.recall(key, fetch) for key in "bca"] == [2, 3, 4]
