"""The CustomResourceDefinitions, for clusters that do not have Argo's."""

from importlib.resources import files
from typing import Any

import yaml


def manifests() -> list[dict[str, Any]]:
    """One for each of Argo's kinds that Tallyflow serves, ready to apply."""
    return list(yaml.safe_load_all((files(__name__) / "crds.yaml").read_text(encoding="utf-8")))
