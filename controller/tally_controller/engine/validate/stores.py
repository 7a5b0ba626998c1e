"""Whether an artifact says where it is."""

from typing import Any

from tally_executor.artifacts.contract import KEY_FIELDS
from tally_schema.manifest.argo_fields import STORES

# The field without which a store names nothing. The others can come from the artifact repository.
ADDRESSES = KEY_FIELDS | {"git": "repo", "raw": "data"}


def is_located(artifact: dict[str, Any]) -> bool:
    """Whether it says where it is, wholly or by a key in the repository."""
    return any(
        store not in ADDRESSES or artifact[store].get(ADDRESSES[store])
        for store in STORES
        if store in artifact
    )
