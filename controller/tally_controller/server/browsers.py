"""What only a browser needs: the cookie, the refusal of other sites' requests, and the headers that confine a
page."""

from aiohttp import web

from tally_controller.server.errors import Forbidden, Rejected

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MOST_COOKIE_BYTES = 4000


async def confine(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "tallyflow"


def token_in_cookie(request: web.Request) -> str:
    token = request.cookies.get(_cookie(request), "")
    if token and request.method not in ("GET", "HEAD"):
        require_own_page(request)
    return token


def require_own_page(request: web.Request) -> None:
    """SameSite is not enough: another port, or a sibling host, is the same site. No script can set these
    headers."""
    if site := request.headers.get("Sec-Fetch-Site"):
        ours = site == "same-origin"
    else:  # browsers leave it out over plain HTTP
        ours = (
            request.headers.get("Origin") == f"{'https' if _encrypted(request) else 'http'}://{request.host}"
        )
    if not ours:
        raise Forbidden("This request did not come from our own page: send an Authorization header instead.")


def remember(request: web.Request, response: web.StreamResponse, token: str) -> None:
    """Until the browser closes. An empty token signs out."""
    if len(token) > _MOST_COOKIE_BYTES:
        raise Rejected(f"A browser cannot keep a token of more than {_MOST_COOKIE_BYTES} bytes.")
    response.set_cookie(
        _cookie(request),
        token,
        max_age=None if token else 0,
        httponly=True,
        samesite="Strict",
        secure=_encrypted(request),
    )


def _cookie(request: web.Request) -> str:
    """The prefix keeps a sibling host from planting one."""
    return "__Host-tally-token" if _encrypted(request) else "tally-token"


def _encrypted(request: web.Request) -> bool:
    # Anyone can send this header, but it only makes the cookie stricter.
    return request.secure or request.headers.get("X-Forwarded-Proto") == "https"
