"""Argo's REST API, a module for each of its services."""

from tally_controller.server.argo import (
    about,
    archive,
    artifacts,
    events,
    logs,
    objects,
    sync,
    watches,
    workflows,
)

routes = [
    route
    for service in (about, archive, artifacts, events, logs, objects, sync, watches, workflows)
    for route in service.routes
]
