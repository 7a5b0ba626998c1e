"""Kubernetes' DeleteOptions, which Argo's clients spread over the query."""

from aiohttp import web

from tally_controller.server import wire
from tally_controller.server.wire import Document


def options(request: web.Request) -> Document:
    """Those that were given, as the body of a DELETE. The API server judges them."""

    def text(name: str) -> str:
        return wire.text(request, f"deleteOptions.{name}")

    dry_run = any(name.startswith("deleteOptions.dryRun") for name in request.query)
    orphan = wire.flag(request, "deleteOptions.orphanDependents")
    conditions = {name: text(f"preconditions.{name}") for name in ("uid", "resourceVersion")}
    given = {
        "dryRun": ["All"] if dry_run else None,
        "preconditions": {name: value for name, value in conditions.items() if value},
        "propagationPolicy": "Orphan" if orphan else text("propagationPolicy"),
    }
    return {name: value for name, value in given.items() if value}
