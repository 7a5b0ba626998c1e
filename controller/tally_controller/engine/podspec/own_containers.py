"""What the executor's own containers are made of, in whichever pod they run."""

from collections.abc import Iterable
from typing import Any

import msgspec

from tally_controller.engine.podspec.limits import as_unicode
from tally_controller.engine.podspec.plan import Document, literal
from tally_executor.artifacts.contract import SECRETS_FOLDER, secret_references
from tally_schema.settings import Settings

BUSYBOX = "/bin/busybox"
SECRETS_VOLUME = "tally-secrets"
TRANSFER = ("python3", "-m", "tally_executor.artifacts")

_USER = 65532
_SHELL_RESOURCES = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}}
_PYTHON_RESOURCES = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}}
_RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
_PIECE = 30_000  # In characters of up to four bytes, which keeps an argument under Linux's 128 KiB.


def own_container(
    name: str, command: list[str], spec: Document, settings: Settings, *, python: bool = False, user: int = 0
) -> Document:
    """A container of the executor's image, for a pod with this `spec`."""
    chosen = settings.executor
    # Some clusters admit only a range of user ids. The pod's own, if it has one, is sure to be in it.
    inherits = not user and spec.get("securityContext", {}).get("runAsUser")
    identity = {} if inherits else {"runAsUser": user or _USER}
    container = {
        "name": name,
        "image": settings.executor_image,
        "imagePullPolicy": chosen.get("imagePullPolicy") or "IfNotPresent",
        "command": command,
        "resources": chosen.get("resources") or (_PYTHON_RESOURCES if python else _SHELL_RESOURCES),
        "securityContext": chosen.get("securityContext") or _RESTRICTED | identity,
        "volumeMounts": [],
    }
    if python:
        container["terminationMessagePolicy"] = "FallbackToLogsOnError"
    if chosen.get("env"):
        container["env"] = chosen["env"]
    return container


def pieces(text: str) -> list[str]:
    """A text of any length as arguments, which a program puts together again."""
    return [literal(text[start : start + _PIECE]) for start in range(0, len(text), _PIECE)]


def transfer_command(verb: str, orders: Any) -> list[str]:
    """The orders travel as arguments, where the step cannot alter them."""
    return [*TRANSFER, verb, *pieces(msgspec.json.encode(as_unicode(orders)).decode())]


def secrets_volume(locations: Iterable[Document]) -> tuple[list[Document], list[Document]]:
    """The volume with the Secret keys that these locations name, and its mount: one of each, or none."""
    wanted: dict[str, list[Document]] = {}
    for name, key in sorted({each for location in locations for each in secret_references(location)}):
        wanted.setdefault(name, []).append({"key": key, "path": f"{name}/{key}"})
    if not wanted:
        return [], []
    # Optional, because the kubelet would wait for a missing Secret for ever, and say so only in an Event.
    sources = [{"secret": {"name": name, "items": items, "optional": True}} for name, items in wanted.items()]
    volume = {"name": SECRETS_VOLUME, "projected": {"sources": sources}}
    return [volume], [{"name": SECRETS_VOLUME, "mountPath": SECRETS_FOLDER, "readOnly": True}]
