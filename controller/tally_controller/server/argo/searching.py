"""Argo's list options, as a search of the ledger."""

import re
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

from aiohttp import web

from tally_controller.kube.api import WORKFLOWS
from tally_controller.server import access, documents, wire
from tally_controller.server.errors import Rejected
from tally_controller.server.fields import Fields
from tally_controller.server.finding import snapshot
from tally_controller.server.keys import DATABASE
from tally_ledger import labels
from tally_ledger.postgres import lookup
from tally_ledger.search import Search
from tally_schema.manifest import API_VERSION

MOST_PER_PAGE = 500
_MOST_SKIPPED = 100_000
_MOST_REQUIREMENTS = 50
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)

_TERM = re.compile(r"([\w.]+?)(==?|!=|<|>)(.*)")
_TERMS = {
    ("metadata.namespace", "="): "namespace",
    ("metadata.namespace", "!="): "except_namespace",
    ("metadata.name", "="): "name",
    ("metadata.name", "!="): "except_name",
    ("spec.startedAt", ">"): "started_after",
    ("spec.startedAt", "<"): "started_before",
    ("ext.showRemainingItemCount", "="): "",
}
_NAME_FILTERS = {
    "": "name",
    "Exact": "name",
    "Prefix": "name_prefix",
    "Contains": "name_part",
    "NotEquals": "except_name",
}


async def permitted_search(request: web.Request, verb: str, namespace: str) -> Search:
    """What the request asks for, within the namespaces in which the caller has this right."""
    terms = _field_terms(wire.text(request, "listOptions.fieldSelector"))
    if namespace and terms.get("namespace", namespace) != namespace:
        raise Rejected(f"The field selector names another namespace than {namespace}.")
    namespace = terms.pop("namespace", namespace)
    if (how := wire.text(request, "nameFilter")) not in _NAME_FILTERS:
        raise Rejected(f"nameFilter must be one of {', '.join(filter(None, _NAME_FILTERS))}.")
    if name := terms.pop("name", ""):
        terms[_NAME_FILTERS[how]] = name
    if prefix := wire.text(request, "namePrefix"):
        terms["name" if how == "Exact" else "name_prefix"] = prefix
    required = labels.parse(wire.text(request, "listOptions.labelSelector"))
    if len(required) > _MOST_REQUIREMENTS:
        raise Rejected(f"A label selector may have at most {_MOST_REQUIREMENTS} requirements.")
    return Search(
        namespaces=await access.permitted_namespaces(request, verb, WORKFLOWS, namespace),
        labels=tuple(required),
        created_after=wire.moment(wire.text(request, "createdAfter"), "createdAfter"),
        finished_before=wire.moment(wire.text(request, "finishedBefore"), "finishedBefore"),
        **terms,
    )


async def page_of(request: web.Request, search: Search, fields: Fields) -> web.Response:
    most = min(wire.count(request, "listOptions.limit") or MOST_PER_PAGE, MOST_PER_PAGE)
    after, skip = _continuation(wire.text(request, "listOptions.continue"))
    metadata = {"resourceVersion": _microseconds(datetime.now(UTC))}
    async with snapshot(request.app[DATABASE]) as connection:
        found = await lookup.search(connection, search, most + 1, after=after, skip=skip)
        items = await documents.many(connection, found[:most], fields.within("items"))
    if len(found) > most:
        created_at, stream = found[most - 1].place
        metadata["continue"] = f"{_microseconds(created_at)}_{stream}"
    heading = fields.select({"apiVersion": API_VERSION, "kind": "WorkflowList", "metadata": metadata})
    return wire.reply({"metadata": {}} | heading | {"items": items})


def listed_at(version: str) -> datetime | None:
    """A list's `resourceVersion` is its time."""
    return _EPOCH + int(version) * _MICROSECOND if re.fullmatch(r"-?[0-9]{1,16}", version) else None


def _microseconds(moment: datetime) -> str:
    return str((moment - _EPOCH) // _MICROSECOND)


def _continuation(token: str) -> tuple[lookup.Place | None, int]:
    """Ours name the last row, so any page costs the same. Argo's are offsets, and clients make them up."""
    if re.fullmatch("[0-9]{0,6}", token) and int(token or 0) <= _MOST_SKIPPED:
        return None, int(token or 0)
    time, _, stream = token.partition("_")
    try:
        if created_at := listed_at(time):
            return (created_at, str(uuid.UUID(stream))), 0
    except ValueError:
        pass
    raise Rejected(f"listOptions.continue must come from a list, or be an offset of at most {_MOST_SKIPPED}.")


def _field_terms(selector: str) -> dict[str, Any]:
    terms: dict[str, Any] = {}
    for term in filter(None, selector.split(",")):
        match = _TERM.fullmatch(term)
        field = _TERMS.get((match[1], match[2].replace("==", "="))) if match else None
        if match is None or field is None:
            raise Rejected(
                f"The field selector {term[:80]!r} is not supported: use metadata.name, metadata.namespace "
                "or spec.startedAt."
            )
        if field in terms:
            raise Rejected(f"The field selector has {match[1]}{match[2]} twice.")
        if field:
            terms[field] = wire.moment(match[3], match[1]) if match[1] == "spec.startedAt" else match[3]
    return terms
