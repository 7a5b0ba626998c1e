from datetime import timedelta

import pytest

from tally_ledger.model import FactKind, Subject
from tally_ledger.recollections import Result, from_text, precedent
from tests.support.history import Play, Writer
from tests.support.world import Outcome


@pytest.mark.parametrize("stored_in", [list, reversed])
async def test_of_namesakes_created_in_one_second_the_later_is_the_precedent(database, stored_in):
    old = Play(name="twice").advance()
    new = Play(script=lambda node, _: Outcome(int(node.plan.call == "c")), name="twice")
    new.now += timedelta(seconds=0.5)
    new.advance()
    assert old.workflow.created_at == new.workflow.created_at
    assert old.workflow.started_at < new.workflow.started_at
    assert precedent(old.state) != precedent(new.state)

    writer = Writer(database)
    await writer.save(*stored_in([old, new]))
    recalled = await writer.store.recall("default", Subject(kind=FactKind.PRECEDENT, name="twice"))
    assert from_text(recalled, dict[str, Result]) == precedent(new.state)
