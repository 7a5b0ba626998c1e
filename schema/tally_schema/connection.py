"""Opens one Postgres connection, or says in a sentence why not.

A database is named by one string: a `postgresql://` URL, or what `locate` makes of a mounted Secret or a CA.
Files are read at every connect, so a rotated password or CA needs no restart. No message holds the password.
"""

import re
import ssl
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, urlencode, urlsplit

import asyncpg

from tally_schema.errors import BadInput, TallyError

CONNECT_ERRORS = (
    OSError,
    TimeoutError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.TooManyConnectionsError,
)
_CONNECT_SECONDS = 10
_COMMAND_SECONDS = 60
"""So that a connection whose peer has vanished cannot hang a caller for ever."""

_SETTING = "TALLY_DATABASE_URL"
_SECRET = "secret:"
_SHAPE = "must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any of @/?#[]% in them escaped"
_HOST = r"(\[[0-9a-fA-F:.]+\]|[\w.%-]*)(:\d{1,5})?"
_HOSTS = re.compile(f"{_HOST}(,{_HOST})*")
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_LIBPQ_TUNING = ("connect_timeout", "keepalives", "tcp_user_timeout")
"""Found in URLs that services hand out. asyncpg would send them on to the server, which refuses them."""


def locate(*, url: str = "", folder: str = "", ca_file: str = "") -> str:
    """The string for `connect`, from a URL or the folder of a mounted Secret, and a CA to verify against."""
    if folder:
        return _SECRET + urlencode({"folder": folder, "ca": ca_file})
    return _normalised(_split(url, _SETTING), ca_file).geturl() if ca_file else url


def describe(url: str) -> str:
    """Which database this is, for messages: no password and no options."""
    try:
        parts = _resolve(url)
    except BadInput:
        return f"of the Secret in {_secret(url)[0]}" if url.startswith(_SECRET) else "with a malformed URL"
    credentials, _, host = parts.netloc.rpartition("@")
    user = credentials.partition(":")[0]
    return f"{user}@{host}{parts.path}" if user else f"{host}{parts.path}"


async def connect(url: str, *, setting: str = _SETTING) -> "asyncpg.Connection[asyncpg.Record]":
    """`setting` is where the user gave the URL, for messages."""
    parts = _resolve(url, setting)
    options = dict(parse_qsl(parts.query))
    _check_tls(options)
    try:
        # No statement cache: behind PgBouncer the next transaction may reach another server session.
        return await asyncpg.connect(
            parts.geturl(),
            statement_cache_size=0,
            timeout=_CONNECT_SECONDS,
            command_timeout=_COMMAND_SECONDS,
            server_settings={"application_name": "tallyflow"},
        )
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted: {error.verify_message}"
        remedy = "TALLY_DATABASE_CA_FILE must hold the CA that signed it, and it must name this host"
    except (*CONNECT_ERRORS, asyncpg.PostgresError, asyncpg.TargetServerAttributeNotMatched) as error:
        cause = str(error) or "no answer"
        source = f"the Secret in {_secret(url)[0]}" if url.startswith(_SECRET) else setting
        remedy = f"check {source}"
        if isinstance(error, asyncpg.InvalidPasswordError) and "%0A@" in parts.netloc:
            remedy += ", where the password ends in a line break"
    except (ValueError, OverflowError) as error:
        if str(error).startswith("root certificate file"):
            raise BadInput(
                f"The sslmode of the database {describe(url)} needs a CA: "
                "set TALLY_DATABASE_CA_FILE, or the chart's database.ca."
            ) from None
        # The driver's own words may quote the URL.
        raise BadInput(f"The URL of the database {describe(url)} has a bad port or option.") from None
    raise TallyError(f"Cannot connect to the database {describe(url)} ({cause}): {remedy}.")


def _resolve(url: str, setting: str = _SETTING) -> SplitResult:
    if url.startswith(_SECRET):
        folder, ca_file = _secret(url)
        return _normalised(_read_secret(Path(folder)), ca_file)
    return _normalised(_split(url, setting), "")


def _secret(url: str) -> tuple[str, str]:
    fields = dict(parse_qsl(url.removeprefix(_SECRET)))
    return fields.get("folder", ""), fields.get("ca", "")


def _split(url: str, what: str) -> SplitResult:
    """Refuses whatever could make a part of the password pass for the host or the database."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise BadInput(f"{what} {_SHAPE}.") from None
    credentials, at, hosts = parts.netloc.rpartition("@")
    stray = parts.fragment or "@" in parts.path + parts.query
    if not url.startswith(("postgresql://", "postgres://")) or stray or not _HOSTS.fullmatch(hosts):
        raise BadInput(f"{what} {_SHAPE}.")
    # asyncpg ends the credentials at the first @, and everyone else at the last.
    return parts._replace(netloc=credentials.replace("@", "%40") + at + hosts)


def _normalised(parts: SplitResult, ca_file: str) -> SplitResult:
    options = {key: value for key, value in parse_qsl(parts.query) if not key.startswith(_LIBPQ_TUNING)}
    if ca_file:
        options["sslrootcert"] = ca_file
        if options.get("sslmode") != "verify-ca":
            options["sslmode"] = "verify-full"
    return parts._replace(query=urlencode(options))


def _check_tls(options: dict[str, str]) -> None:
    mode = options.get("sslmode", "prefer")
    if mode not in _SSL_MODES:
        raise BadInput(f"The database's sslmode must be one of {', '.join(_SSL_MODES)}.")
    if ca_file := options.get("sslrootcert"):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise BadInput(f"Cannot use {ca_file} as the database's CA: {cause}.") from None


def _read_secret(folder: Path) -> SplitResult:
    # The kubelet swaps this link to update a Secret. Following it once gives keys of one version.
    version = (folder / "..data").resolve() if (folder / "..data").is_symlink() else folder

    def read(*keys: str) -> str:
        for key in keys:
            try:
                return (version / key).read_bytes().decode()
            except FileNotFoundError:
                continue
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise BadInput(f"Cannot read {folder / key} of the database's Secret: {cause}.") from None
        return ""

    def need(*keys: str) -> str:
        if value := read(*keys).strip():
            return value
        raise BadInput(
            f"The database's Secret in {folder} has no {' or '.join(keys)}: "
            "it needs the key uri, or the keys host, dbname, username and password."
        )

    if url := read("uri", "url").strip():
        parts = _split(url, f"The URL in the Secret in {folder}")
    else:
        host, port = need("host"), read("port").strip()
        address = (f"[{host}]" if host.count(":") > 1 and "[" not in host else host) + (port and f":{port}")
        if not _HOSTS.fullmatch(address):
            raise BadInput(f"The database's Secret in {folder} has a malformed host or port.")
        user, name = (quote(need(*keys), safe="") for keys in (("username", "user"), ("dbname", "database")))
        parts = SplitResult("postgresql", f"{user}@{address}", f"/{name}", "", "")
    credentials, _, hosts = parts.netloc.rpartition("@")
    # Taken as it is: white space may be part of a password.
    if ":" not in credentials and (password := read("password")):
        user = credentials or quote(read("username", "user").strip(), safe="")
        parts = parts._replace(netloc=f"{user}:{quote(password, safe='')}@{hosts}")
    if mode := read("sslmode").strip():
        parts = parts._replace(query=urlencode({"sslmode": mode} | dict(parse_qsl(parts.query))))
    return parts
