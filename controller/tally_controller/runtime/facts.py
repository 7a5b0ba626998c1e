"""Fetches the outside facts that decisions ask for. Nothing is read from outside the workflow's namespace,
apart from ClusterWorkflowTemplates."""

import base64
from contextlib import suppress
from typing import Any

import msgspec

from tally_controller import registry
from tally_controller.engine import names
from tally_controller.engine.calls import FORBIDDEN
from tally_controller.engine.inputs import FactFetched
from tally_controller.engine.observed import Heading, WorkflowObject
from tally_controller.kube.api import (
    CLUSTER_WORKFLOW_TEMPLATES,
    CONFIG_MAPS,
    SECRETS,
    WORKFLOW_TEMPLATES,
    Cluster,
    Refused,
    Unanswered,
)
from tally_controller.runtime.services import Services
from tally_ledger.model import RECALLED, FactKind, Subject
from tally_schema.errors import TallyError
from tally_schema.manifest import decode_spec
from tally_schema.manifest.repositories import decode_repository
from tally_schema.problems import Invalid, quote
from tally_schema.reading import read_value
from tally_schema.settings import Settings

_CONFIG_MAP_TYPE = f"{names.ARGO}configmap-type"
_REPOSITORIES = "artifact-repositories"
_DEFAULT_REPOSITORY = f"{names.ARGO}default-artifact-repository"


class _Data(Heading, frozen=True, kw_only=True):
    data: dict[str, str] = {}


async def fetch_fact(services: Services, namespace: str, subject: Subject) -> FactFetched:
    """An answer, which may be that there is no such thing. Raises for trouble that may pass."""
    if subject.kind in RECALLED:
        return FactFetched(subject, await services.store.recall(namespace, subject))
    cluster, settings = services.cluster, services.environment.settings
    try:
        match subject.kind:
            case FactKind.REPOSITORY:
                value = msgspec.json.encode(await _repository(cluster, namespace, subject, settings)).decode()
            case FactKind.TEMPLATE:
                value = await _template(cluster, namespace, subject.name)
            case FactKind.CONFIG_MAP:
                value = await _config_map_key(cluster, namespace, subject.name, subject.detail[0])
            case _:
                value = await _entrypoint(cluster, namespace, subject, settings)
    except Unanswered:
        raise
    except TallyError as error:
        if isinstance(error, Refused) and error.status not in (400, 403):
            raise
        if isinstance(error, registry.LookupFailed) and error.transient:
            raise
        forbidden = subject.kind is FactKind.CONFIG_MAP and isinstance(error, Refused) and error.status == 403
        return FactFetched(subject, error=f"{FORBIDDEN}{error}" if forbidden else str(error))
    return FactFetched(subject, value)


async def _template(cluster: Cluster, namespace: str, source: str) -> str:
    scope, _, name = source.partition("/")
    if scope == "cluster":
        kind, found = (
            "ClusterWorkflowTemplate",
            await cluster.get(CLUSTER_WORKFLOW_TEMPLATES, "", name, WorkflowObject),
        )
    else:
        kind, found = (
            "WorkflowTemplate",
            await cluster.get(WORKFLOW_TEMPLATES, namespace, name, WorkflowObject),
        )
    if found is None:
        raise TallyError(f"{kind} {quote(name)} not found")
    try:
        return msgspec.json.encode(decode_spec(found.spec)).decode()
    except Invalid as error:
        raise TallyError(f"{kind} {quote(name)} is invalid: {error}") from None


async def _config_map_key(cluster: Cluster, namespace: str, name: str, key: str) -> str:
    found = await cluster.get(CONFIG_MAPS, namespace, name, _Data)
    if found is None:
        raise TallyError(f"ConfigMap {quote(name)} does not exist")
    # As in Argo, a ConfigMap must offer itself, or submitting a workflow would be a way to read any of them.
    if found.metadata.labels.get(_CONFIG_MAP_TYPE) != "Parameter":
        raise TallyError(f"ConfigMap {quote(name)} needs the label {_CONFIG_MAP_TYPE}: Parameter")
    if key not in found.data:
        raise TallyError(f"ConfigMap {quote(name)} does not have the key {quote(key)}")
    return found.data[key]


async def _repository(
    cluster: Cluster, namespace: str, subject: Subject, settings: Settings
) -> dict[str, Any]:
    """The one that `artifactRepositoryRef` names, or else the namespace's default, or else the operator's."""
    name = subject.name or _REPOSITORIES
    found = await cluster.get(CONFIG_MAPS, namespace, name, _Data)
    key = "".join(subject.detail) or (
        found.metadata.annotations.get(_DEFAULT_REPOSITORY, "") if found else ""
    )
    if found is None or key not in found.data:
        if not subject.detail:
            return settings.artifact_repository
        lack = f"has no key {quote(key)}" if found else f"does not exist in namespace {namespace}"
        raise TallyError(f"artifactRepositoryRef: ConfigMap {quote(name)} {lack}")
    try:
        return decode_repository(read_value(found.data[key]))
    except TallyError:
        # The reason would quote the text, and submitting a workflow must not be a way to read any ConfigMap.
        raise TallyError(
            f"the key {quote(key)} of ConfigMap {quote(name)} is not a valid artifact repository: it "
            "needs one of s3, gcs, azure and artifactory, spelt as in the setting artifactRepository"
        ) from None


async def _entrypoint(cluster: Cluster, namespace: str, subject: Subject, settings: Settings) -> str:
    credentials: list[dict[str, Any]] = []
    for name in subject.detail if settings.read_pull_secrets else ():
        secret = await cluster.get(SECRETS, namespace, name, _Data)
        # The kubelet, too, passes over a pull Secret that is missing or malformed.
        with suppress(KeyError, ValueError):
            document = base64.b64decode((secret.data if secret else {})[".dockerconfigjson"])
            credentials.append(msgspec.json.decode(document, type=dict[str, Any]))
    return msgspec.json.encode(
        await registry.look_up(subject.name, settings=settings, credentials=credentials)
    ).decode()
