"""Our own routes, under /api/tally/v1: what the ledger can tell and Argo's API has no place for."""

from tally_controller.server.insight import locks, log, nodes, questions, runs, schedules

routes = [route for part in (runs, log, nodes, questions, schedules, locks) for route in part.routes]
