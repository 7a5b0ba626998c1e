"""The http agent, in this process, against servers on loopback."""

import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest

from tally_controller.server.tls import self_signed
from tally_executor.agents.http_request import MAX_BODY_BYTES, run
from tally_executor.agents.orders import HttpOrder
from tally_schema.errors import TallyError

SECRET_HEADER = {"name": "X-Token", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, body))
        route = self.path.partition("?")[0].strip("/")
        if route == "silent":
            self.rfile.read()
        if route in ("silent", "hang-up"):
            return
        self.send_response(int(route) if route.isdigit() else 200)
        self.send_header("location", self.path.partition("?to=")[2] or "/201")
        self.send_header("x-served-by", "one")
        self.send_header("x-served-by", "two")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(bytes(MAX_BODY_BYTES + 1) if route == "huge" else b"hello\n")

    do_GET = do_PUT = do_POST = answer

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(tls: ssl.SSLContext | None = None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.url = [], f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving() as running:
        yield running


def request(url, token="s3cret", **fields):
    run(msgspec.convert({"url": url, **fields}, HttpOrder), lambda name, key: token)


def test_the_request_arrives_as_written_and_the_body_is_the_result(server, capsysbinary):
    headers = [{"name": "X-A", "value": "1"}, {"name": "X-A", "value": "2"}, SECRET_HEADER]
    request(f"{server.url}/a%2Fb?sig=%7e+x", method="POST", headers=headers, body="é")
    request(
        server.url, method="PUT", headers=[{"name": "host", "value": "a.test"}], bodyFrom={"bytes": "AP8="}
    )
    (method, path, sent, body), (_, _, sent_next, binary) = server.seen
    assert (method, path, body, binary) == ("POST", "/a%2Fb?sig=%7e+x", "é".encode(), b"\0\xff")
    assert (sent.get_all("X-A"), sent["X-Token"], sent["Content-Type"]) == (["1", "2"], "s3cret", None)
    assert sent_next["Host"] == "a.test"
    assert capsysbinary.readouterr().out == b"hello\n\n" * 2


def test_a_success_condition_decides_in_place_of_the_status_and_never_sees_a_secret(server):
    seen = 'response.headers["X-Served-By"] == ["one", "two"] && response.body contains "hell"'
    request(f"{server.url}/404", successCondition=f"response.statusCode == 404 && {seen}")
    request(f"{server.url}/302", successCondition="response.statusCode == 201")
    request(server.url, headers=[SECRET_HEADER], successCondition="len(request.headers) == 0")


@pytest.mark.parametrize(
    ("route", "fields", "reason", "requests"),
    [
        ("503", {}, "received non-2xx response code: 503", 1),
        ("", {"successCondition": "false"}, "successCondition 'false' evaluated false", 1),
        ("", {"successCondition": "response.body"}, "must give true or false", 1),
        ("", {"successCondition": "1 +"}, "invalid expression", 0),
        ("silent", {"timeoutSeconds": 1}, "no answer within 1 s", 1),
        ("hang-up", {"method": "PUT"}, "disconnected", 1),
        ("huge", {}, "over 16 MiB", 1),
        ("", {"resultLimit": 5}, "the result is 6 bytes", 1),
        ("", {"bodyFrom": {"bytes": "!"}}, "not base64", 0),
        ("", {"method": "A B"}, "Method cannot contain", 0),
        ("", {"headers": [SECRET_HEADER], "token": "s3cret\n"}, "X-Token holds a line break", 0),
    ],
)
def test_a_failure_names_its_cause_and_nothing_is_sent_twice(server, route, fields, reason, requests):
    with pytest.raises(TallyError, match=reason) as failure:
        request(f"{server.url}/{route}?key=s3cret", **fields)
    assert "s3cret" not in str(failure.value)
    assert len(server.seen) == requests


def test_a_secret_follows_a_redirect_only_until_it_leaves_the_origin(server):
    with serving() as other:
        away = f"{other.url}/307?to={server.url}/200"
        request(f"{server.url}/302?to=/302?to={away}", headers=[SECRET_HEADER, {"name": "X-A", "value": "1"}])
    assert [headers["X-Token"] for _, _, headers, _ in server.seen] == ["s3cret", "s3cret", None]
    assert [(headers["X-Token"], headers["X-A"]) for _, _, headers, _ in other.seen] == [(None, "1")]


def test_an_unknown_certificate_is_refused_unless_the_template_says_otherwise():
    with serving(self_signed()) as server:
        with pytest.raises(TallyError, match="certificate verify failed"):
            request(server.url)
        request(server.url, insecureSkipVerify=True)
    assert len(server.seen) == 1
