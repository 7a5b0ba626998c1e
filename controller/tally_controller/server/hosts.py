"""Where the server may connect for an artifact.

A manifest can name any address, and the server stands elsewhere on the network than the manifest's pods. So
it reads only from object stores, and only at hosts that the operator has named.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tally_controller.server.errors import Forbidden
from tally_executor.artifacts.contract import Location
from tally_schema.errors import BadInput

_HOST = r"(?:[A-Za-z0-9.-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?"
_RULE = re.compile(rf"({_HOST})(?:=({_HOST}))?")
_AZURE = re.compile(rf"(https?://)({_HOST})(/[a-z0-9]*/?)?")
# Some stores make these part of a host's name.
_PLAIN = {"bucket": r"[\w.-]+", "container": r"[\w$-]+", "region": r"[\w-]+"}
_STORES = ("s3", "gcs", "azure")


def read_rules(rules: Iterable[str]) -> dict[str, str]:
    """The host at which the server reaches a store, by the host that manifests name."""
    hosts = {}
    for rule in rules:
        if not (match := _RULE.fullmatch(rule)):
            raise BadInput(f"--artifact-host takes HOST[:PORT] or HOST[:PORT]=HOST[:PORT], not {rule!r}.")
        hosts[match[1]] = match[2] or match[1]
    return hosts


def reachable(location: Location, repository: Location, hosts: Mapping[str, str]) -> Location:
    """The location as the server is to read it. The default `repository` needs no rule."""
    if not (kind := _store(location)):
        raise Forbidden("The server reads only from S3, GCS and Azure. Fetch this artifact from its source.")
    fields = dict(location[kind])
    for name, pattern in _PLAIN.items():
        if fields.get(name) and not re.fullmatch(pattern, str(fields[name]), re.ASCII):
            raise Forbidden(f"The artifact's {name} holds characters that none may.")
    host = _host(location)
    known = ({_host(repository): _host(repository)} if _store(repository) else {}) | dict(hosts)
    if not host or host not in known:
        raise Forbidden(
            f"The server may not read from {host or 'there'}: its operator can add an --artifact-host."
        )
    if fields.get("addressingStyle") == "virtual-hosted" and "." not in known[host]:
        raise Forbidden(f"With the bucket's name before it, {known[host]} could be any namespace's Service.")
    if kind != "gcs" and known[host] != host:
        fields["endpoint"] = str(fields.get("endpoint") or host).replace(host, known[host], 1)
    return {kind: fields}


def check_credential(location: Location, value: str) -> None:
    """A GCS key is a document, and can name a server of its own. An escape could hide that."""
    if _store(location) == "gcs" and ("gcs_base_url" in value or re.search(r"\\u00[4-7]", value)):
        raise Forbidden("The server uses no GCS key that sets gcs_base_url.")


def _store(location: Location) -> str:
    return next((kind for kind in _STORES if isinstance(location.get(kind), Mapping)), "")


def _host(location: Mapping[str, Any]) -> str:
    kind = _store(location)
    endpoint = str(location[kind].get("endpoint") or "")
    if kind == "azure":
        return match[2] if (match := _AZURE.fullmatch(endpoint)) else ""
    return "storage.googleapis.com" if kind == "gcs" else endpoint or "s3.amazonaws.com"
