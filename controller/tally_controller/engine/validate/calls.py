"""Checks steps, DAG tasks and hooks: what they call, with which arguments, and how they loop."""

import msgspec
from msgspec.structs import replace

from tally_controller.engine.validate import artifacts, parameters
from tally_controller.engine.validate.catalogue import Shelf, Target, supplied_by
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.policies import check_whole_number
from tally_controller.engine.validate.review import Review
from tally_controller.engine.validate.scopes import Items, Scope
from tally_controller.engine.validate.texts import check_condition, check_expression, check_tags
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Arguments, Call, LifecycleHook, Sequence, WorkflowSpec


def resolve(call: Call, shelf: Shelf, review: Review, at: Site) -> Target | None:
    if call.inline is None:
        return _resolve_named(call, shelf, review, at)
    if call.template or call.template_ref:
        at("template" if call.template else "templateRef").warn("has no effect beside inline")
    return review.catalogue.target(call.inline, shelf, at("inline"))


def check_call(
    call: Call, target: Target | None, shelf: Shelf, scope: Scope, review: Review, at: Site
) -> None:
    scope = replace(scope, items=Items.of(call))
    _check_loop(call, at)
    check_condition(call.when, at("when"))
    check_tags(replace(call, inline=None, hooks={}), scope, at)
    parameters.check_arguments(call.arguments, scope, at("arguments"))
    if target and (missing := parameters.unsupplied(target, supplied_by(call.arguments))):
        at("arguments").refuse(missing)
    if target and call.inline:
        review.inline.append((target, scope))
    if call.on_exit or call.hooks:
        finished = scope.finished
        with_itself = replace(scope, finished=lambda name: name == call.name or finished(name))
        check_tags(call.hooks, with_itself, at("hooks"))
        check_handlers(call, shelf, with_itself, review, at)


def check_handlers(owner: Call | WorkflowSpec, shelf: Shelf, scope: Scope, review: Review, at: Site) -> None:
    """The `onExit` and the hooks of a call or of the workflow."""
    if owner.on_exit:
        target = review.catalogue.by_name(shelf, owner.on_exit, at("onExit"), hook=True)
        _check_supplied(target, None, review, at("onExit"))
    for name, hook in owner.hooks.items():
        field = at("hooks", name)
        if name != "exit" and not hook.expression:
            field("expression").refuse('is required, except in the hook named "exit"')
        if name == "exit" and owner.on_exit:
            field.warn("never runs, because onExit takes its place")
            field = replace(field, reachable=False)
        check_expression(hook.expression, scope, field("expression"))
        artifacts.check_declared(hook.arguments.artifacts, field("arguments", "artifacts"))
        inherits = name == "exit" and hook.arguments == Arguments()
        target = _resolve_named(hook, shelf, review, field)
        _check_supplied(target, None if inherits else hook.arguments, review, field("arguments"))


def _check_supplied(target: Target | None, arguments: Arguments | None, review: Review, at: Site) -> None:
    """An exit handler with no arguments of its own gets the workflow's, which a template may not know yet."""
    if target and (arguments is not None or review.submitted):
        supplied = review.arguments if arguments is None else supplied_by(arguments)
        if missing := parameters.unsupplied(target, supplied):
            at.fail(missing)


def _resolve_named(caller: Call | LifecycleHook, shelf: Shelf, review: Review, at: Site) -> Target | None:
    hook = isinstance(caller, LifecycleHook)
    if caller.template and caller.template_ref and not hook:
        at("templateRef").refuse("cannot be used together with template; keep one")
    elif caller.template_ref:
        return review.catalogue.by_reference(caller.template_ref, at("templateRef"), hook=hook)
    elif caller.template:
        return review.catalogue.by_name(shelf, caller.template, at("template"), hook=hook)
    elif hook:
        at.fail("needs a template or a templateRef")
    else:
        at.refuse("needs a template, a templateRef or an inline template")
    return None


def _check_loop(call: Call, at: Site) -> None:
    loops = {"withItems": call.with_items, "withParam": call.with_param, "withSequence": call.with_sequence}
    used = [name for name, value in loops.items() if value]
    if len(used) > 1:
        at(used[1]).refuse(f"cannot be used together with {used[0]}; keep one")
    if call.with_sequence:
        _check_sequence(call.with_sequence, at("withSequence"))
    # Argo forgives a bad list in a step that its `when` skips.
    if call.with_param and not call.when and not has_tags(call.with_param):
        try:
            msgspec.json.decode(call.with_param.encode(errors="replace"), type=list[msgspec.Raw] | None)
        except (msgspec.DecodeError, RecursionError) as error:
            at("withParam").fail(f"must be a JSON list or hold a {{{{tag}}}} ({error})")


def _check_sequence(sequence: Sequence, at: Site) -> None:
    if sequence.count is not None and sequence.end is not None:
        at.refuse("sets both count and end; keep one")
    elif sequence.count is None and sequence.end is None:
        at.fail("needs count or end")
    for name, value in (("count", sequence.count), ("start", sequence.start), ("end", sequence.end)):
        check_whole_number(value, at(name))
