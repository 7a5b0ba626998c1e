"""What points a controller, or any `tally` command, at a sandbox."""

import os
from collections.abc import Iterator, Mapping

import msgspec
import yaml

from tally_controller.sandbox import object_store
from tally_controller.sandbox.plan import NODE_ADDRESS, Layout, Plan
from tally_schema.errors import BadInput
from tally_schema.reading import read_value
from tally_schema.settings import Entrypoint


def environment(layout: Layout, plan: Plan) -> dict[str, str]:
    store = plan.ports.object_store
    return {
        "KUBECONFIG": str(layout.kubeconfig),
        # On the machine's network the store's address among the pods leads somewhere else, or nowhere.
        "TALLY_ARTIFACT_HOST": f"{NODE_ADDRESS}:{store}=127.0.0.1:{store}",
        "TALLY_DATABASE_URL": plan.database_url,
        "TALLY_HEALTH_ADDRESS": f"127.0.0.1:{plan.ports.health}",
        "TALLY_SETTINGS_FILE": str(layout.settings),
        "TALLY_SANDBOX_DIR": str(layout.directory),
        "TALLY_SANDBOX_NODE": plan.node,
    }


def write_settings(layout: Layout, plan: Plan) -> None:
    """The controller runs on the machine's network, so offline it is told to ask no registry."""
    settings = {
        "imageRegistries": ["public"] if plan.online else [],
        "artifactRepository": object_store.repository(plan),
    }
    layout.settings.write_text(yaml.safe_dump(settings))


def record_entrypoints(layout: Layout, entrypoints: Mapping[str, Entrypoint]) -> bool:
    """Lists images that no registry has in the `images` setting. True if that changed it."""
    settings = read_value(layout.settings.read_text())
    if not isinstance(settings, dict):
        raise BadInput(f"{layout.settings} must hold a mapping of settings")
    known = settings.get("images") or {}
    images = known | {
        spelling: msgspec.json.decode(msgspec.json.encode(entrypoint))
        for name, entrypoint in entrypoints.items()
        for spelling in _spellings(name)
    }
    # A controller that reloaded a half-written file would fall back to asking public registries.
    draft, before = layout.private / layout.settings.name, layout.settings.stat()
    draft.write_text(yaml.safe_dump(settings | {"images": images}, default_flow_style=None))
    os.chown(draft, before.st_uid, before.st_gid)
    draft.replace(layout.settings)
    return bool(images != known)


def _spellings(full_name: str) -> Iterator[str]:
    """The setting is matched by the text in the manifest, which may leave out any of Docker's defaults."""
    short = full_name.removeprefix("docker.io/")
    shortest = short.removeprefix("library/") if short != full_name else short
    for name in (full_name, full_name.replace("docker.io/library/", "docker.io/"), short, shortest):
        yield name
        yield name.removesuffix(":latest")
