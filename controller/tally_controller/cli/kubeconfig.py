"""The namespace that kubectl would use. It reads only the contexts, and so runs no credential plugin."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tally_schema.errors import BadInput

_IN_CLUSTER_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def default_namespace(kubeconfig: str | None, context: str | None) -> str:
    named = kubeconfig or os.environ.get("KUBECONFIG")
    if not named and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _IN_CLUSTER_NAMESPACE.read_text().strip() if _IN_CLUSTER_NAMESPACE.exists() else "default"
    paths = [Path(path).expanduser() for path in (named or "~/.kube/config").split(os.pathsep) if path]
    files = [_read_kubeconfig(path) for path in paths if kubeconfig or os.path.exists(path)]
    current = context or next(filter(None, (file.current_context for file in files)), None)
    for file in files:
        if current in file.namespaces:
            return file.namespaces[current] or "default"
    if context:
        raise BadInput(f"The kubeconfig has no context {context!r}.")
    return "default"


@dataclass(frozen=True)
class _Kubeconfig:
    current_context: str | None
    namespaces: dict[str | None, str]
    """By context."""


def _read_kubeconfig(path: Path) -> _Kubeconfig:
    import yaml

    try:
        content: Any = yaml.safe_load(path.read_bytes()) or {}
        contexts = content.get("contexts") or []
        namespaces = {each["name"]: str(each["context"].get("namespace") or "") for each in contexts}
        return _Kubeconfig(content.get("current-context"), namespaces)
    except OSError as error:
        raise BadInput(f"Cannot read the kubeconfig {path}: {error.strerror}.") from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        raise BadInput(f"{path} is not a kubeconfig file.") from None
