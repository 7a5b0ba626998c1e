"""A cursor never passes an observation that is not committed, and an inbox holds no repeats."""

import msgspec

from tally_controller.engine.observed import PodObject
from tally_controller.runtime.cursor import Cursor
from tally_controller.runtime.inbox import Inbox, Letter, stage


def read(cursor, position):
    ticket = cursor.ticket()
    cursor.read = position
    return ticket


def test_a_bookmark_waits_its_turn():
    cursor = Cursor("1")
    first, second = read(cursor, "2"), read(cursor, "3")
    cursor.read = "9"
    second.close()
    assert cursor.safe == "1"
    first.close()
    assert cursor.safe == "9"


async def test_merged_observations_hold_the_cursor_at_the_first_and_take_the_room_of_one():
    cursor, inbox = Cursor("0"), Inbox()
    for position in range(1, 1000):
        inbox.put("pod", Letter(position, [read(cursor, str(position))]))
    [letter] = inbox.take(10).values()
    assert (letter.content, len(letter.tickets), cursor.safe) == (999, 1, "0")
    letter.close()
    assert cursor.safe == "999"


async def test_letters_put_back_come_before_newer_ones():
    inbox = Inbox()
    inbox.put("a", Letter(1))
    taken = inbox.take(10)
    inbox.put("b", Letter(2))
    inbox.put_back(taken)
    assert list(inbox.take(10)) == ["a", "b"]


def test_a_clean_exit_is_not_merged_with_the_deletion_that_follows_it():
    status = {"phase": "Running", "containerStatuses": [{"name": "main", "state": {"terminated": {}}}]}
    clean, marked = (
        msgspec.convert({"metadata": metadata, "status": status}, PodObject)
        for metadata in ({}, {"deletionTimestamp": "2026-01-01T00:00:00Z"})
    )
    assert stage(clean) != stage(marked)
