"""The operator's settings that shape workflows and pods, under the keys of Argo's controller ConfigMap."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec

from tally_schema.errors import BadInput
from tally_schema.manifest.decoding import normalise
from tally_schema.manifest.repositories import decode_repository
from tally_schema.problems import Invalid, did_you_mean, quote
from tally_schema.reading import read_value

REGISTRY_RULE = re.compile(
    r"(?:(?P<scheme>https?)://)?"
    r"(?P<host>(?:\*\.)?[a-z0-9-]+(?:\.[a-z0-9-]+)*|\[[0-9a-f:]+\])"
    r"(?::(?P<port>[0-9]{1,5}))?"
)

# Well-known public image registries, with the hosts that issue their tokens and serve their blobs.
PUBLIC_REGISTRIES = (
    "docker.io",
    "*.docker.io",
    "production.cloudflare.docker.com",
    "production.cloudfront.docker.com",
    "docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com",
    "quay.io",
    "*.quay.io",
    "ghcr.io",
    "pkg-containers.githubusercontent.com",
    "gcr.io",
    "*.gcr.io",
    "*.pkg.dev",
    "storage.googleapis.com",
    "registry.k8s.io",
    "*.registry.k8s.io",
    "public.ecr.aws",
    "d2glxqk2uabbnd.cloudfront.net",
    "d5l0dvt14r5h8.cloudfront.net",
    "mcr.microsoft.com",
    "*.data.mcr.microsoft.com",
    "registry.gitlab.com",
    "gitlab.com",
    "cdn.registry.gitlab-static.net",
)


class Entrypoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an image runs when a container names no command."""

    entrypoint: tuple[str, ...] = ()
    cmd: tuple[str, ...] = ()


class RateLimit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Pods created per second, and how many may be created at once after a pause."""

    limit: Annotated[float, msgspec.Meta(gt=0, le=1e9)]
    burst: Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)] = 1


class Restrictions(
    msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", forbid_unknown_fields=True
):
    template_referencing: Literal["", "Strict", "Secure"] = ""


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    instance_id: str = msgspec.field(default="", name="instanceID")
    workflow_defaults: dict[str, Any] = {}
    main_container: dict[str, Any] = {}
    executor: dict[str, Any] = {}
    images: dict[str, Entrypoint] = {}
    image_registries: tuple[str, ...] = PUBLIC_REGISTRIES
    """The only hosts that an entrypoint look-up may contact, as `[http://][*.]host[:port]`."""
    read_pull_secrets: bool = False
    """Whether a look-up may use the pull Secrets that a pod names."""
    artifact_repository: dict[str, Any] = {}
    parallelism: int = 0
    """How many workflows may run at once. 0 is no limit, here and for a namespace."""
    namespace_parallelism: int = 0
    resource_rate_limit: RateLimit | None = None
    workflow_restrictions: Restrictions = Restrictions()
    shared_lock_namespaces: tuple[str, ...] = ()
    """The namespaces whose locks a workflow of any other may take."""
    ledger_spec_bytes: int = 0
    """A submitted spec that is larger than this is stored in the ledger. 0 turns that off."""

    @property
    def executor_image(self) -> str:
        return self.executor.get("image") or default_executor_image()


def with_executor_image(settings: Settings, image: str) -> Settings:
    """The installation's image serves unless the settings name another."""
    return (
        msgspec.structs.replace(settings, executor={"image": image} | settings.executor)
        if image
        else settings
    )


@functools.cache
def default_executor_image() -> str:
    from importlib.metadata import version  # Slow to import, and most commands never need it.

    # Only the sandbox has it. A name with no host would pull whatever a public registry holds under it.
    return f"tallyflow.invalid/executor:{version('tallyflow')}"


def load_settings(raw: Mapping[str, object]) -> Settings:
    """Reads a ConfigMap's data, whose values are YAML text, or the mapping in a plain YAML file."""
    if "config" in raw:
        if len(raw) > 1:
            raise BadInput('settings: the key "config" holds all the settings, so it must be the only key')
        whole = _parsed("config", raw["config"])
        if not isinstance(whole, dict | None):
            raise BadInput(f"settings: config must be a mapping, not {quote(whole)}")
        raw = whole or {}
    checked = {}
    for key, text in raw.items():
        if key not in _READERS:
            raise BadInput(f"settings: {_why_refused(str(key))}")
        if (value := _parsed(key, text)) is None:
            continue
        try:
            checked[key] = _READERS[key](value)
        except Invalid as error:
            raise BadInput(f"settings: {error}") from error
        except (BadInput, msgspec.ValidationError) as error:
            raise BadInput(f"settings: {key}: {error}") from error
    return msgspec.convert(checked, Settings)


def _parsed(key: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        parsed = read_value(value)
    except BadInput as error:
        raise BadInput(f"settings: {key}: {error}") from error
    # An id such as 007 is text, whatever YAML makes of it.
    return value.strip() if key == "instanceID" and isinstance(parsed, int | float) else parsed


def _why_refused(key: str) -> str:
    if key in _ARGO_ONLY:
        return f"{key} is a setting of Argo's that Tallyflow does not support; remove it"
    return f"unknown key {quote(key)}{did_you_mean(key, _READERS)}"


def _instance_id(value: object) -> str:
    text = str(value) if type(value) is int else msgspec.convert(value, str)
    if not re.fullmatch(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", text, re.ASCII):
        raise BadInput(f"{quote(text)} cannot be a label's value: use up to 63 letters, digits, -, _ and .")
    return text


def _executor(value: object) -> dict[str, Any]:
    container = normalise(value, "Container", ("executor",))
    _require_only(container, ("image", "imagePullPolicy", "resources", "securityContext", "env"))
    return container


def _images(value: object) -> dict[str, Entrypoint]:
    for image in msgspec.convert(value, dict[str, dict[str, Any]]).values():
        _require_only(image, Entrypoint.__struct_fields__)
    return msgspec.convert(value, dict[str, Entrypoint])


def _registries(value: object) -> tuple[str, ...]:
    rules: list[str] = []
    for rule in msgspec.convert(value, list[str]):
        if not REGISTRY_RULE.fullmatch(rule):
            raise BadInput(f"{quote(rule)} is not of the form [http://][*.]host[:port], in lower case")
        rules += PUBLIC_REGISTRIES if rule == "public" else (rule,)
    return tuple(rules)


def _count(value: object) -> int:
    return msgspec.convert(value, Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)])  # type: ignore[no-any-return]


def _namespaces(value: object) -> tuple[str, ...]:
    names = msgspec.convert(value, tuple[str, ...])
    for name in names:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise BadInput(f"{quote(name)} cannot be a namespace's name")
    return names


def _require_only(fields: Iterable[str], supported: tuple[str, ...]) -> None:
    for field in fields:
        if field not in supported:
            raise BadInput(f"{quote(field)} is not supported; the fields are {', '.join(supported)}")


_READERS: dict[str, Callable[[object], object]] = {
    "instanceID": _instance_id,
    "workflowDefaults": lambda value: normalise(value, "Workflow", ("workflowDefaults",)),
    "mainContainer": lambda value: normalise(value, "Container", ("mainContainer",)),
    "executor": _executor,
    "images": _images,
    "imageRegistries": _registries,
    "readPullSecrets": lambda value: msgspec.convert(value, bool),
    "artifactRepository": lambda value: decode_repository(value, ("artifactRepository",)),
    "parallelism": _count,
    "namespaceParallelism": _count,
    "resourceRateLimit": lambda value: msgspec.convert(value, RateLimit),
    "workflowRestrictions": lambda value: msgspec.convert(value, Restrictions),
    "sharedLockNamespaces": _namespaces,
    "ledgerSpecBytes": _count,
}

_ARGO_ONLY = frozenset(
    {
        *("artifactDrivers", "columns", "disableAgentPodCreation", "failedPodRestart"),
        *("initialDelay", "initlessPod", "kubeConfig", "links", "metricsConfig", "namespace"),
        *("navColor", "nodeEvents", "persistence"),
        *("podGCDeleteDelayDuration", "podGCGracePeriodSeconds", "podSpecLogStrategy"),
        *("retentionPolicy", "sso", "synchronization", "telemetryConfig", "workflowEvents"),
    }
)
