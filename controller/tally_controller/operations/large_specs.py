"""Keeps a large spec out of etcd: the ledger stores it, and the object points to it."""

import msgspec

from tally_controller.engine.names import STORED_SPEC
from tally_controller.operations.errors import NotFound
from tally_controller.operations.finding import Body, part
from tally_ledger.postgres import specs
from tally_ledger.postgres.database import Database
from tally_schema.errors import BadInput
from tally_schema.reading.documents import MAX_BYTES

# What may be edited later, what differs from run to run, and what admission policies most often ask about.
_ON_THE_OBJECT = frozenset(
    {
        *("suspend", "shutdown", "parallelism", "activeDeadlineSeconds"),
        *("arguments", "entrypoint", "priority"),
        *("serviceAccountName", "workflowTemplateRef"),
    }
)


async def set_aside(database: Database | None, namespace: str, body: Body, *, pretend: bool = False) -> Body:
    """The object to create: `body` itself, unless its spec is over the operator's threshold."""
    spec = part(body, "spec")
    if database is None or not 0 < await specs.threshold(database) < len(msgspec.json.encode(spec)):
        return body
    bulk = {field: spec[field] for field in sorted(spec) if field not in _ON_THE_OBJECT}
    if not bulk:
        return body
    if len(stored := msgspec.json.encode(bulk)) > MAX_BYTES:
        raise BadInput(f"The spec has {len(stored)} bytes, and the ledger takes at most {MAX_BYTES}.")
    digest = specs.digest_of(stored) if pretend else await specs.put(database, namespace, stored)
    annotations = part(body["metadata"], "annotations") | {STORED_SPEC: digest}
    return body | {
        "metadata": body["metadata"] | {"annotations": annotations},
        "spec": {field: value for field, value in spec.items() if field in _ON_THE_OBJECT},
    }


async def whole(database: Database | None, namespace: str, body: Body) -> Body:
    """With its whole spec again, and no pointer."""
    metadata = part(body, "metadata")
    annotations = dict(part(metadata, "annotations"))
    digest, spec = annotations.pop(STORED_SPEC, None), part(body, "spec")
    if not isinstance(digest, str):
        return body
    if not spec.get("templates"):  # else it was read from the history, and is whole already
        spec = await _stored(database, namespace, digest) | spec
    return body | {"metadata": metadata | {"annotations": annotations}, "spec": spec}


async def _stored(database: Database | None, namespace: str, digest: str) -> Body:
    if database is None:
        raise BadInput("This workflow's spec is stored in the ledger: set TALLY_DATABASE_URL.")
    async with database.connection() as connection:
        stored = await specs.get(connection, namespace, digest)
    if stored is None:
        raise NotFound(f"The spec that {STORED_SPEC} names is not stored for namespace {namespace}.")
    return msgspec.json.decode(stored, type=Body)
