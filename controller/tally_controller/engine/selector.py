"""Argo's node field selector, such as `templateName=approve,inputs.parameters.team.value!=data`."""

import re
from collections.abc import Callable

from tally_controller.engine.variables import template_name
from tally_ledger.model import Node
from tally_schema.errors import BadInput
from tally_schema.problems import quote

_TERM = re.compile(r"((?:[^,\\]|\\.)*)(?:,|\Z)", re.DOTALL)
_COMPARISON = re.compile(r"([^!=]+)(!=|==|=)(.*)", re.DOTALL)
_INPUT = re.compile(r"inputs\.parameters\.(.+)\.value")
_LONGEST = 4096


def _reference(node: Node, part: int) -> str:
    address = node.plan.template
    return (
        (address.source.partition("/")[2], address.name)[part] if address and node.plan.by_reference else ""
    )


_FIELDS: dict[str, Callable[[Node], str]] = {
    "id": lambda node: node.id,
    "name": lambda node: node.plan.name,
    "displayName": lambda node: node.plan.display_name,
    "templateName": template_name,
    "phase": lambda node: node.phase,
    "templateRef.name": lambda node: _reference(node, 0),
    "templateRef.template": lambda node: _reference(node, 1),
}


def matcher(text: str) -> Callable[[Node], bool]:
    """An empty selector matches every node. In a value, a backslash protects a comma or itself."""
    if len(text) > _LONGEST or (len(text) - len(text.rstrip("\\"))) % 2:
        raise BadInput(
            f"a node field selector has up to {_LONGEST} characters, and no lone backslash at its end"
        )
    terms = [_term(term) for term in _TERM.findall(text) if term]
    return lambda node: all((read(node) == value) is wanted for read, value, wanted in terms)


def _term(term: str) -> tuple[Callable[[Node], str], str, bool]:
    comparison = _COMPARISON.fullmatch(term)
    if comparison is None:
        raise BadInput(f"{quote(term)} in the node field selector is neither FIELD=VALUE nor FIELD!=VALUE")
    field, operator, value = comparison.groups()
    value, wanted = re.sub(r"\\(.)", r"\1", value), operator != "!="
    if parameter := _INPUT.fullmatch(field):
        return lambda node: node.plan.inputs.get(parameter[1], ""), value, wanted
    if field not in _FIELDS:
        raise BadInput(
            f"nodes have no field {quote(field)} to select by: use {', '.join(_FIELDS)} "
            "or inputs.parameters.NAME.value"
        )
    return _FIELDS[field], value, wanted
