"""Every failure leaves as Argo's `{code, message}`. Its command line goes by the code, Hera by the status."""

import asyncpg
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from tally_controller import operations
from tally_controller.kube.api import Refused, Unanswered
from tally_ledger.store import Damaged, Unavailable
from tally_schema.errors import BadInput, TallyError

log = structlog.get_logger()

# gRPC's codes, by HTTP status.
_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 405: 12, 409: 6, 410: 5, 413: 8, 429: 8, 501: 12, 503: 14, 504: 4}
_UNKNOWN, _ABORTED = 2, 10


class Rejected(TallyError):
    status = 400


class Unauthenticated(Rejected):
    status = 401


class Forbidden(Rejected):
    status = 403


class NotFound(Rejected):
    status = 404


class AlreadyExists(Rejected):
    status = 409


class Gone(Rejected):
    status = 410


class TooLarge(Rejected):
    status = 413


class TooMany(Rejected):
    status = 429


class NotServed(Rejected):
    status = 501


class BadGateway(Rejected):
    status = 502


@web.middleware
async def answer_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        if isinstance(error, web.HTTPException) and error.status < 400:
            raise
        status, message = _explain(request, error)
        if request.writer.output_size:
            # Part of an answer has gone. Only a broken connection can still tell that it is not the whole.
            if request.transport is not None:
                request.transport.close()
            return web.Response(status=status)
        conflict = isinstance(error, Refused) and error.reason == "Conflict"
        code = _ABORTED if conflict else _CODES.get(status, _UNKNOWN)
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if isinstance(error, BadInput):
            headers["Tally-Fault"] = "input"  # for the command's exit code, which no status tells
        return web.json_response({"code": code, "message": message}, status=status, headers=headers)


def _explain(request: web.Request, error: Exception) -> tuple[int, str]:
    if isinstance(error.__cause__ or error, asyncpg.QueryCanceledError):
        return 504, "The query took too long: narrow it by namespace, label or time."
    match error:
        case Rejected():
            return error.status, str(error)
        case Refused():
            return 400 if error.status == 422 else error.status, str(error)
        case Unavailable() | Unanswered():
            # Its own words name our hosts and logins.
            log.warning("a request could not be served", path=request.path, error=str(error))
            absent = "database" if isinstance(error, Unavailable) else "Kubernetes API server"
            return 503, f"The {absent} did not answer: try again."
        case operations.NotFound():
            return 404, str(error)
        case operations.NameTaken():
            return 409, str(error)
        case operations.StillQueued():
            return 504, str(error)
        case Damaged():
            return 500, str(error)
        case TallyError():
            return 400, str(error)
        case web.HTTPException():
            return error.status, f"{error.reason}: {request.method} {request.path}"
        case ConnectionError():
            return 400, "The connection was closed."
    log.error("a request failed", method=request.method, path=request.path, exc_info=error)
    return 500, "The server failed. Its log has the cause."
