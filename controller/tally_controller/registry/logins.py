"""Finds an image's logins in the documents that pull Secrets hold."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from tally_controller.registry.reference import Reference, canonical_registry

_MAX_LOGINS = 5


def logins_for(reference: Reference, documents: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    """`Authorization` values for this image alone, the most specific first. Malformed ones are skipped."""
    found = [
        (len(key), login)
        for key, entry in _entries(documents)
        if _covers(key, reference) and (login := _basic(entry))
    ]
    found.sort(key=lambda pair: -pair[0])
    return tuple(dict.fromkeys(login for _, login in found))[:_MAX_LOGINS]


def _entries(documents: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for document in documents:
        entries = document.get("auths", document)  # The older .dockercfg has no "auths" around them.
        if isinstance(entries, Mapping):
            yield from ((key, entry) for key, entry in entries.items() if isinstance(entry, Mapping))


def _covers(key: str, reference: Reference) -> bool:
    """The kubelet's rule: the same port, a glob for each label of the host, and a prefix of the path."""
    host, _, path = key.split("://", 1)[-1].partition("/")
    pattern, _, port = canonical_registry(host).partition(":")
    name, _, own_port = reference.registry.partition(":")
    globs, labels = pattern.split("."), name.split(".")
    path = path.strip("/")
    return (
        port == own_port
        and len(globs) == len(labels)
        and all(map(fnmatchcase, labels, globs))
        and (path in ("", "v1", "v2") or f"{reference.repository}/".startswith(f"{path}/"))
    )


def _basic(entry: Mapping[str, Any]) -> str | None:
    try:
        if entry.get("auth"):
            pair = base64.b64decode(entry["auth"] + "==")
        else:
            pair = f"{entry['username']}:{entry['password']}".encode()
    except (KeyError, TypeError, ValueError):
        return None
    return f"Basic {base64.b64encode(pair).decode()}"
