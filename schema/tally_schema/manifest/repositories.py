"""An artifact repository, as the settings or a namespace's ConfigMap give it."""

from typing import Any

from tally_schema.manifest.decoding import normalise
from tally_schema.problems import FieldPath, Invalid, Problem

# The stores that can be a repository, and what each needs in order to be found.
_REQUIRED = {
    "s3": ("endpoint", "bucket"),
    "gcs": ("bucket",),
    "azure": ("endpoint", "container"),
    "artifactory": ("repoURL",),
}


def decode_repository(raw: object, path: FieldPath = ()) -> dict[str, Any]:
    """A checked copy that names at most one store. Raises `Invalid`."""
    repository = normalise(raw, "ArtifactRepository", path)
    stores = [name for name in repository if name != "archiveLogs"]
    problems = [Problem((*path, name), f"cannot be used together with {stores[0]}") for name in stores[1:]]
    for store in stores:
        if store not in _REQUIRED:
            problems.append(Problem((*path, store), f"is not supported; use one of {', '.join(_REQUIRED)}"))
        missing = (field for field in _REQUIRED.get(store, ()) if not repository[store].get(field))
        problems += [Problem((*path, store, field), "is required") for field in missing]
    if problems:
        raise Invalid(problems)
    return repository
