"""Checks the tags, expressions and conditions inside a manifest's strings."""

import re
from collections.abc import Iterator

import msgspec

from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.scopes import Scope, unresolved
from tally_controller.lang import expr, tags, when
from tally_controller.lang.errors import LangError
from tally_schema.problems import FieldPath

# An expression may take a whole map, or reach into a value, so only these beginnings of a name are certain.
_CERTAIN = re.compile(
    r"(inputs|workflow)\.parameters\.(?!json\b)[^.]+|inputs\.artifacts\.[^.]+"
    r"|(steps|tasks)\.(?!name\b)[^.]+(\.outputs\.(parameters|artifacts)\.[^.]+|\.outputs\.result)?"
)


def check_tags(value: object, scope: Scope | None, at: Site, *, binding: bool = True) -> None:
    """Checks each tag in `value`, a struct or plain data. With no scope, only the syntax is checked.

    `binding` is false for the fields in which Argo leaves an unknown variable as it is.
    """
    for path, text in _tagged_strings(msgspec.to_builtins(value)):
        field = at(*path)
        try:
            references = tags.references(text)
        except LangError as error:
            field.fail(str(error))
            continue
        if scope:
            for name, in_expression in {
                (each.name, each.in_expression): None for each in references if not each.optional
            }:
                if in_expression:
                    _check_expression_name(name, scope, field)
                elif fault := scope.fault(name, field, binding=binding):
                    (fault.objection if binding else Site.warn)(field, unresolved(name, fault.reason))


def check_expression(source: str, scope: Scope | None, at: Site) -> None:
    """For a field that holds an expression with no braces. One with tags in it is not complete yet."""
    if not source or tags.has_tags(source):
        return
    try:
        references = expr.references(source)
    except LangError as error:
        at.fail(str(error))
        return
    if scope:
        for name in {each.name: None for each in references if not each.optional}:
            _check_expression_name(name, scope, at)


def check_condition(text: str, at: Site) -> None:
    if not text or tags.has_tags(text):
        return
    try:
        when.check(text)
    except LangError as error:
        at.fail(str(error))


def _check_expression_name(name: str, scope: Scope, at: Site) -> None:
    """Only a warning, because the name may be on a branch that is never taken."""
    if (certain := _CERTAIN.match(name)) and (fault := scope.fault(certain[0], at, binding=False)):
        at.warn(unresolved(f"={certain[0]}", fault.reason))


def _tagged_strings(value: object) -> Iterator[tuple[FieldPath, str]]:
    stack: list[tuple[FieldPath, object]] = [((), value)]
    while stack:
        path, current = stack.pop()
        if isinstance(current, str):
            if "{{" in current:
                yield path, current
        elif isinstance(current, dict):
            yield from (((*path, key), key) for key in current if "{{" in key)
            stack.extend(((*path, key), item) for key, item in reversed(current.items()))
        elif isinstance(current, list):
            stack.extend(((*path, index), current[index]) for index in reversed(range(len(current))))
