"""Checks a steps template."""

from functools import partial

from msgspec.structs import replace

from tally_controller.engine.validate import calls, names
from tally_controller.engine.validate.catalogue import Target
from tally_controller.engine.validate.review import Review
from tally_controller.engine.validate.scopes import Scope, Siblings, is_loop


def check_steps(owner: Target, scope: Scope, review: Review) -> Scope:
    """Returns the scope of the template's outputs, in which every step has ended."""
    steps = [
        (group, step, owner.at("steps", group, index))
        for group, parallel in enumerate(owner.written.steps or ())
        for index, step in enumerate(parallel)
    ]
    if owner.written.steps == []:
        owner.at("steps").fail("needs at least one step")
    names.check_unique(((step.name, at) for _, step, at in steps), names.CALL)
    resolved = [(step, calls.resolve(step, owner.shelf, review, at)) for _, step, at in steps]
    group_of = {step.name: group for group, step, _ in reversed(steps)}

    def ends_before(group: int, name: str) -> bool:
        return group_of[name] < group

    scope = replace(scope, siblings=Siblings.of("steps", resolved))
    for (group, step, at), (_, target) in zip(steps, resolved, strict=True):
        own = replace(scope, finished=partial(ends_before, group))
        calls.check_call(step, target, owner.shelf, own, review, at)
        if is_loop(step):
            scope = replace(scope, after_loop=True)
    return scope
