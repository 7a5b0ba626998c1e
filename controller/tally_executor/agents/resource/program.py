"""A `resource` step from start to end: act, wait for the conditions, save the outputs."""

from itertools import chain
from typing import Any

from msgspec.structs import replace

from tally_executor.agents.orders import AgentError, ResourceOrder
from tally_executor.agents.resource.actions import Actions
from tally_executor.agents.resource.api import Api
from tally_executor.agents.resource.conditions import Conditions
from tally_executor.agents.resource.flags import ACTIONS, PATCH_TYPES, parse_flags
from tally_executor.agents.resource.outputs import Reader
from tally_executor.agents.resource.targets import Target, Targets


def run(order: ResourceOrder, api: Api | None = None) -> None:
    # The controller has checked these, unless a tag that it could not fill was left in one.
    if order.action not in ACTIONS or order.merge_strategy not in ("", *PATCH_TYPES):
        raise AgentError(f"there is no such action: {order.action} {order.merge_strategy}")
    flags = parse_flags(order.action, order.flags)
    conditions = Conditions(order.success_condition, order.failure_condition)
    readers = [Reader(output) for output in order.outputs]
    api = api or Api.of_this_pod()
    actions = Actions(api, flags, order.merge_strategy)
    targets = Targets(api, order, flags).find()
    if len(targets) > 1 and (conditions or readers):
        raise AgentError(f"conditions and outputs are about one object, and this step has {len(targets)}")
    if conditions and actions.dry_run:
        raise AgentError("a dry run changes nothing, so there is no condition to wait for")

    done = []
    for target in targets:
        if (answer := getattr(actions, order.action)(target)) is not None:
            done.append((replace(target, name=target.name or answer["metadata"]["name"]), answer))
            print(f"{order.action} {done[-1][0]}")
    if order.action == "delete":
        actions.await_removal(done)
        return
    found = done[0][1] if done else None
    if conditions:
        if not done:
            raise AgentError("no object was found, so its conditions can never hold")
        found = _await(conditions, api, *done[0])
    for reader in readers:
        reader.save(found)


def _await(conditions: Conditions, api: Api, target: Target, first: Any) -> Any:
    """Polls, because a watch needs a right that roles written for Argo do not give."""
    said = None
    for found in chain([first], api.poll(target.path)):
        if found is None:
            raise AgentError(f"{target} was deleted before its conditions held")
        if not (unmet := conditions.unmet(found)):
            return found
        if unmet != said:
            print(f"waiting for {', '.join(said := unmet)}")
