"""Entries as the document that `ledger.write` takes. Rows are written without interpreting events."""

from collections.abc import Sequence
from datetime import UTC, date
from typing import Any

import msgspec
from msgspec.structs import replace

from tally_ledger.fold import Entry
from tally_ledger.model import Fact, Node, Subject
from tally_ledger.postgres.values import pack
from tally_ledger.recollections import result_of, to_text
from tally_ledger.state import State
from tally_ledger.store import Answer


class Write(msgspec.Struct, frozen=True):
    """All that one stream adds to a transaction."""

    namespace: str
    born: date
    document: bytes
    blobs: dict[str, bytes]

    @property
    def size(self) -> int:
        return len(self.document) + sum(map(len, self.blobs.values()))


def prepare(
    state: State,
    entries: Sequence[Entry],
    answers: Sequence[Answer] = (),
    *,
    log: bool = True,
    traced: bool = False,
) -> Write:
    """Without `log`, only the projections are written, as in a rebuild. With `traced`, the outbox is too."""
    workflow = state.workflow
    blobs: dict[str, bytes] = {}
    # By the event that started the node, since a retry uses its id again.
    plans: dict[int, msgspec.Raw] = {}
    latest: dict[int, dict[str, Any]] = {}
    versions = []
    facts: dict[Subject, Fact] = {}
    for entry in entries:
        seq = entry.record.seq
        if node := entry.node:
            if node.seq == seq:
                plans[node.seq] = pack(node.plan, blobs)
            latest[node.seq] = {
                "id": node.id,
                "seq": seq,
                "at": entry.record.at,
                "status": _status(node, blobs),
            }
            versions.append(latest[node.seq])
        facts.update((fact.subject, fact) for fact in entry.facts)
    for start, version in latest.items():
        version.update(latest=True, plan=plans.get(start))

    born = workflow.created_at.astimezone(UTC).date()
    document = {
        "stream": workflow.stream,
        "born": born,
        "workflow": pack(workflow, blobs),
        "live": state.live,
        "wake_at": state.wake_at,
        "done": state.done,
        "total": state.total,
        "follows": entries[0].record.seq - 1 if log and entries else 0,
        "events": [_event(entry, blobs) for entry in entries] if log else [],
        "versions": versions,
        "facts": [pack(fact, blobs) for fact in facts.values()],
        "answers": answers,
        "traced": traced,
        "blobs": list(blobs),
    }
    if log:  # neither is a projection, so a rebuild leaves them alone
        if claims := {entry.claim.ticket: entry.claim for entry in entries if entry.claim}:
            document["claims"] = list(claims.values())
        if memos := [_memo(entry.node) for entry in entries if entry.memoized and entry.node]:
            document["memos"] = memos
    return Write(workflow.namespace, born, msgspec.json.encode(document), blobs)


def arguments(writes: Sequence[Write]) -> tuple[str, list[str], list[str], list[bytes]]:
    """The arguments of `ledger.write`. Blobs go in one order, so that two replicas cannot deadlock on
    them."""
    blobs = {(write.namespace, digest): body for write in writes for digest, body in write.blobs.items()}
    keys = sorted(blobs)
    documents = b"[%s]" % b",".join(write.document for write in writes)
    return (
        documents.decode(),
        [key[0] for key in keys],
        [key[1] for key in keys],
        [blobs[key] for key in keys],
    )


def _event(entry: Entry, blobs: dict[str, bytes]) -> dict[str, Any]:
    record = entry.record
    return {
        "seq": record.seq,
        "at": record.at,
        "actor": record.actor,
        "cause": record.cause,
        "node": record.node,
        "event": pack(record.event, blobs),
    }


def _memo(node: Node) -> dict[str, Any]:
    assert node.memo is not None
    return {
        "cache": node.memo.cache,
        "key": node.memo.key,
        "at": node.finished_at,
        "result": to_text(result_of(node)),
    }


def _status(node: Node, blobs: dict[str, bytes]) -> msgspec.Raw:
    """The part of a node that changes. Its plan is stored once, beside the latest status."""
    return pack(replace(node, plan=None), blobs)
