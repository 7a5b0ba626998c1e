"""The arbiter's rules, on the queues in Postgres and on their stand-in alike."""

import pytest
from msgspec.structs import replace

from tally_ledger import events as ev
from tally_ledger.model import ADMISSION, WHOLE_WORKFLOW, Phase
from tally_ledger.postgres import semaphores
from tally_ledger.postgres.database import Database
from tally_ledger.queues import DEPTH
from tests.simulation.ledger import MemoryLeases, MemoryStore
from tests.support.claimants import Contest

A, B, C = (f"ns/Mutex/{name}" for name in "abc")
POOL = "ns/ConfigMap/limits/pool"
NESTED = {"holder": "step", "within": (ADMISSION, WHOLE_WORKFLOW)}


@pytest.fixture(params=["postgres", "memory"])
async def contest(request):
    if request.param == "postgres":
        async with Database.open(request.getfixturevalue("database_url")) as database:
            made = await Contest.on(database)
            made.set_limit = lambda key, size: semaphores.set_limit(database, "ns", key, size)
            yield made
        return
    store = MemoryStore()
    made = Contest(store, store.queues, (await MemoryLeases(store, "only", 60).renew())[0])

    async def set_limit(key, size):
        store.queues.semaphores[f"ns/Database/{key}"] = size

    made.set_limit = set_limit
    yield made


async def test_a_queue_goes_by_priority_and_then_by_the_age_of_the_workflow(contest):
    old = contest.workflow("old")
    first = await contest.workflow("first").ask(A)
    assert await contest.settle(thorough=False) == ["first"]
    withdrawn = await contest.workflow("withdrawn", priority=9).ask(A)
    young = await contest.workflow("young").ask(A)
    urgent = await contest.workflow("urgent", priority=1).ask(A)
    await old.ask(A)
    await withdrawn.release()
    assert await contest.settle() == []
    for holder, successor in [(first, urgent), (urgent, old), (old, young)]:
        await holder.release()
        assert await contest.settle(thorough=False) == [successor.name]


async def test_a_claim_takes_all_its_locks_or_none_and_is_not_overtaken(contest):
    holder = await contest.workflow("holder").ask(A)
    both = await contest.workflow("both").ask(A, B)
    await contest.workflow("later").ask(B)
    await contest.workflow("unrelated").ask(C)
    assert await contest.settle() == ["holder", "unrelated"]
    await holder.release()
    assert await contest.settle(thorough=False) == ["both"]
    await both.release()
    assert await contest.settle(thorough=False) == ["later"]


async def test_a_semaphore_follows_its_limit_up_and_down(contest):
    lock = "ns/Database/pool"
    await contest.set_limit("pool", 0)
    waiters = [await contest.workflow(f"w{index}").ask(lock) for index in range(DEPTH + 4)]
    assert await contest.settle() == []
    await contest.set_limit("pool", DEPTH + 2)
    assert await contest.settle() == [each.name for each in waiters[:-2]]
    await contest.set_limit("pool", DEPTH + 1)
    await waiters[0].release()
    assert await contest.settle() == []
    await waiters[1].release()
    assert await contest.settle() == [waiters[-2].name]


async def test_a_limit_that_is_being_read_waits_and_one_that_is_missing_is_denied(contest):
    await contest.workflow("unread").ask(POOL)
    await contest.workflow("unset").ask("ns/Database/none", A)
    await contest.workflow("behind").ask(A)
    assert await contest.settle() == ["behind"]
    assert contest.denials.keys() == {"unset"}
    assert '"none" has no limit in namespace ns' in contest.denials["unset"]
    contest.limits[POOL] = "it does not exist"
    await contest.settle()
    assert contest.denials["unread"] == "it does not exist"


async def test_of_two_arbiters_that_saw_one_free_place_only_one_gives_it_away(contest):
    await contest.workflow("first").ask(A)
    slow = await contest.ruling(A)
    await contest.workflow("urgent", priority=1).ask(A)
    assert await contest.queues.rule(await contest.ruling(A)) == 1
    assert await contest.queues.rule(slow) == 0
    assert await contest.settle() == ["urgent"]


async def test_a_claim_withdrawn_after_the_survey_is_not_granted(contest):
    leaver = await contest.workflow("leaver").ask(A)
    await contest.workflow("next").ask(A)
    ruling = await contest.ruling()
    await leaver.release()
    assert await contest.queues.rule(ruling) == 0
    assert await contest.settle(thorough=False) == ["next"]


async def test_a_cycle_is_broken_by_denying_its_last_claim(contest):
    one, two = await contest.workflow("one").ask(A), await contest.workflow("two").ask(B)
    await contest.settle()
    await two.ask(A, **NESTED)
    assert (await contest.settle(), contest.denials) == ([], {})
    await one.ask(B, **NESTED)
    await contest.settle()
    assert contest.denials == {
        "two.step": f"deadlock: step of two waits for {A}, which is held until step of one has run; "
        f"that waits for {B}, which is held until step of two has run"
    }
    await two.release()
    assert await contest.settle() == ["one.step"]


async def test_a_semaphore_is_deadlocked_only_once_every_holder_is_stuck(contest):
    contest.limits[POOL] = 2
    one, two = await contest.workflow("one").ask(POOL), await contest.workflow("two", namespace="b").ask(POOL)
    await contest.settle()
    await one.ask(POOL, **NESTED)
    assert (await contest.settle(), contest.denials) == ([], {})
    await two.ask(POOL, **NESTED)
    await contest.settle()
    assert list(contest.denials) == ["two.step"]
    assert "of one" not in contest.denials["two.step"]


async def test_a_nested_claim_overtakes_only_a_waiter_that_waits_for_it(contest):
    outer, other = await contest.workflow("outer").ask(A), await contest.workflow("other").ask(C)
    await contest.settle()
    await contest.workflow("hopeful", priority=2).ask(B, C)
    await contest.workflow("jammed", priority=1).ask(A, B)
    await outer.ask(B, **NESTED)
    assert await contest.settle() == []
    await other.release()
    assert await contest.settle() == ["hopeful"]
    await next(each for each in contest.claimants.values() if each.name == "hopeful").release()
    assert (await contest.settle(), contest.denials) == (["outer.step"], {})


async def test_namespaces_take_turns_at_admission_and_priority_comes_first(contest):
    contest.settings = replace(contest.settings, parallelism=1)
    names = ["a0", "a1", "a2", "a3", "b0", "b1"]
    queued = {name: await contest.workflow(name, namespace=name[0]).queue_up() for name in names}
    queued["a9"] = await contest.workflow("a9", namespace="a", priority=1).queue_up()
    order = []
    while admitted := await contest.settle(thorough=False):
        [name] = admitted
        order.append(name)
        await queued[name].release(ADMISSION)
    assert order == ["a9", "b0", "a0", "b1", "a1", "a2", "a3"]


async def test_admission_counts_earlier_workflows_and_follows_the_settings(contest):
    earlier = await contest.workflow("earlier", namespace="a").append(ev.WorkflowStarted(entrypoint="main"))
    contest.settings = replace(contest.settings, namespace_parallelism=1)
    for name in ("a0", "a1", "b0", "b1"):
        await contest.workflow(name, namespace=name[0]).queue_up()
    assert await contest.settle() == ["b0"]
    await earlier.append(ev.WorkflowFinished(phase=Phase.SUCCEEDED))
    assert await contest.settle() == ["a0"]
    contest.settings = replace(contest.settings, namespace_parallelism=0)
    assert sorted(await contest.settle()) == ["a1", "b1"]
