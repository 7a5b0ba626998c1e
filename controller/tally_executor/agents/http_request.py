"""The `http` template: one request, sent once."""

import asyncio
import base64
import string
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
from yarl import URL

from tally_controller.lang import expr
from tally_controller.lang.errors import LangError
from tally_controller.lang.go.strings import from_bytes
from tally_executor.agents.orders import AgentError, Header, HttpOrder
from tally_executor.agents.results import context_of, give_result
from tally_executor.artifacts import secrets
from tally_executor.artifacts.contract import Secrets

MAX_BODY_BYTES = 16 * 1024 * 1024

_CONNECT_SECONDS = 30
_LONGEST_HEADER = 64 * 1024


class Response(NamedTuple):
    status: int
    headers: dict[str, list[str]]
    body: bytes


def run(order: HttpOrder, secret: Secrets = secrets.mounted) -> None:
    if order.success_condition:
        expr.references(order.success_condition)  # A mistake in it should not cost a request.
    response = asyncio.run(_exchange(order, [(each.name, _value(each, secret)) for each in order.headers]))
    give_result(response.body, order.result_limit, "fetch it as an input artifact instead")
    if order.success_condition:
        if not _satisfied(order, response):
            raise AgentError(f"successCondition '{order.success_condition}' evaluated false")
    elif not 200 <= response.status < 300:
        raise AgentError(f"received non-2xx response code: {response.status}")


def _value(header: Header, secret: Secrets) -> str:
    source = header.value_from.secret_key_ref
    value = secret(source.name, source.key) if source else header.value
    if "\n" in value or "\r" in value:
        raise AgentError(f"the value of the header {header.name} holds a line break")
    return value


def _payload(order: HttpOrder) -> bytes:
    if order.body_from is None:
        return order.body.encode()
    try:
        return base64.b64decode("".join(order.body_from.bytes.split()), validate=True)
    except ValueError:
        raise AgentError("http.bodyFrom.bytes is not base64") from None


def _address(text: str) -> URL:
    """Left as it is written, since a signed URL must arrive unchanged."""
    try:
        url = URL(quote(text, safe=string.punctuation), encoded=True)
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    raise AgentError("http.url must start with http:// or https://, and name a host")


async def _exchange(order: HttpOrder, headers: list[tuple[str, str]]) -> Response:
    url, method = _address(order.url), order.method or "GET"
    attempt = f"{method} {url.with_user(None).with_query(None)}"  # Either may hold a credential.
    try:
        async with (
            asyncio.timeout(order.timeout_seconds) as limit,
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=["Content-Type"],
                max_field_size=_LONGEST_HEADER,
                middlewares=[_keeping_secrets(order, url), _only_once],
                trust_env=True,
            ) as session,
            session.request(
                method, url, headers=headers, data=_payload(order) or None, ssl=not order.insecure_skip_verify
            ) as response,
        ):
            return await _received(response)
    except TimeoutError:
        waited = (
            f"answer within {order.timeout_seconds}"
            if limit.expired()
            else f"connection in {_CONNECT_SECONDS}"
        )
        raise AgentError(f"{attempt}: no {waited} s") from None
    except aiohttp.TooManyRedirects:
        raise AgentError(f"{attempt}: stopped after 10 redirects") from None
    except aiohttp.ClientResponseError as error:
        raise AgentError(f"{attempt}: {error.message}") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise AgentError(f"{attempt}: {error}") from None


def _keeping_secrets(order: HttpOrder, home: URL) -> aiohttp.ClientMiddlewareType:
    """Once a redirect has left the origin, no header from a Secret is sent, even if another leads back."""
    left = False

    async def guard(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        nonlocal left
        url = request.url
        left = left or (url.scheme, url.host, url.port) != (home.scheme, home.host, home.port)
        for header in order.headers:
            if left and header.value_from.secret_key_ref:
                request.headers.popall(header.name, None)
        return await send(request)

    return guard


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would send a PUT or a DELETE again after either of these errors."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientError(str(error)) from None


async def _received(response: aiohttp.ClientResponse) -> Response:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise AgentError(
                f"the response is over {MAX_BODY_BYTES >> 20} MiB: fetch it as an input artifact"
            )
    headers: dict[str, list[str]] = {}
    for name, value in response.headers.items():
        headers.setdefault("-".join(map(str.capitalize, name.split("-"))), []).append(value)
    return Response(response.status, headers, bytes(body))


def _satisfied(order: HttpOrder, response: Response) -> bool:
    # A header from a Secret is left out, as a failed expression may quote what it was given.
    plain = {each.name: [each.value] for each in order.headers if not each.value_from.secret_key_ref}
    variables = {
        "request": {
            "method": order.method,
            "url": order.url,
            "body": order.body,
            "bodyBytes": from_bytes(_payload(order)) if order.body_from else "",
            "headers": plain,
        },
        "response": {
            "statusCode": response.status,
            "body": from_bytes(response.body),
            "headers": response.headers,
        },
    }
    try:
        return expr.condition(order.success_condition, context_of(variables))
    except LangError as error:
        raise AgentError(f"successCondition: {error}") from None
