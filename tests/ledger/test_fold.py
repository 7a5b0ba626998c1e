"""The fold refuses a history that cannot have happened."""

import msgspec
import pytest

from tally_ledger import events as ev
from tally_ledger import fold
from tally_ledger.model import Phase
from tests.support.manifests import shell, spec
from tests.support.world import World


def following(world, event, step=1):
    return ev.Record(seq=world.workflow.seq + step, at=world.now, actor="test", cause=None, event=event)


@pytest.mark.parametrize(
    "kind", [ev.NodeStarted, ev.NodeScheduled, ev.PodCreated, ev.NodeFinished, ev.WorkflowFinished]
)
def test_what_happens_once_cannot_happen_again(kind):
    world = World(spec(shell("main"))).advance()
    before = world.workflow, dict(world.state.nodes)
    with pytest.raises(fold.IllegalEvent):
        fold.apply(world.state, following(world, world.events(kind)[0]))
    assert (world.workflow, world.state.nodes) == before


def test_a_gap_in_a_stream_is_refused():
    world = World(spec(shell("main"))).give()
    with pytest.raises(fold.IllegalEvent, match="cannot follow"):
        fold.apply(world.state, following(world, ev.WorkflowFinished(phase=Phase.FAILED), step=2))


def test_every_event_but_those_from_outside_names_an_earlier_cause():
    records = [entry.record for entry in World(spec(shell("main"))).advance().entries]
    decided = [each for each in records if isinstance(each.event, ev.NodeStarted | ev.NodeFinished)]
    assert decided
    assert all(each.cause < each.seq for each in decided)


def test_no_event_has_a_field_that_would_hide_its_type():
    for kind in ev.EVENT_TYPES.values():
        assert "type" not in {field.encode_name for field in msgspec.structs.fields(kind)}
