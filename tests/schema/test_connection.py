"""Finding the database: a URL or a mounted Secret, TLS, rotation, and messages that keep the password."""

import os
import secrets
import traceback
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tally_controller.runtime.options import database_url as configured
from tally_controller.sandbox.postgres import Postgres
from tally_ledger.postgres.database import Database
from tally_ledger.store import Unavailable
from tally_schema.connection import connect, describe
from tally_schema.errors import BadInput, TallyError
from tally_schema.migrations.upgrade import upgrade
from tests.support.databases import sql

AWKWARD = " p@ss/w:rd?#%41[]&=+'\"\\ é\n"


def certificate(address):
    """A self-signed certificate, which is its own CA, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(4))])
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return signed.public_bytes(pem), key.private_bytes(pem, *plain)


@pytest.fixture(scope="module")
def tls_server():
    with Postgres() as server:
        owner = server.folder.stat()
        for name, content in zip(("server.crt", "server.key"), certificate("127.0.0.1"), strict=True):
            (server.folder / name).touch(mode=0o600)
            (server.folder / name).write_bytes(content)
            os.chown(server.folder / name, owner.st_uid, owner.st_gid)
        with (server.folder / "postgresql.conf").open("a") as settings:
            settings.write("ssl = on\n")
        server.restart()
        yield server


def set_password(server, role, password):
    (statement,) = sql(
        server.url, "SELECT format('ALTER ROLE %I PASSWORD %L', $1::text, $2::text)", role, password
    )
    sql(server.url, statement[0])


def account(server, password):
    """The keys of a Secret for a new role that owns a new database."""
    name = f"app_{secrets.token_hex(4)}"
    sql(server.url, f"CREATE ROLE {name} LOGIN ROLE tally")
    sql(server.url, f"CREATE DATABASE {name} OWNER {name}")
    set_password(server, name, password)
    port = str(urlsplit(server.url).port)
    return {"host": "127.0.0.1", "port": port, "dbname": name, "username": name, "password": password}


def mount(folder, keys):
    """Write or update a Secret's volume as the kubelet does."""
    version = folder / f"..{secrets.token_hex(4)}"
    version.mkdir()
    for key, value in keys.items():
        (version / key).write_bytes(value.encode())
        if not (folder / key).is_symlink():
            (folder / key).symlink_to(f"..data/{key}")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")
    return {"TALLY_DATABASE_DIR": str(folder)}


async def ask(environ, query="SELECT current_user"):
    connection = await connect(configured(environ))
    try:
        return await connection.fetchval(query)
    finally:
        await connection.close()


async def test_a_secret_gives_parts_under_either_spelling_or_a_url(postgres, tmp_path):
    keys = account(postgres, AWKWARD)
    name, address = keys["username"], f"127.0.0.1:{keys['port']}"
    for secret in (
        keys,
        {"host": f"{address}\n", "database": name, "user": f"{name}\n", "password": AWKWARD},
        {"uri": f"postgresql://{name}:{quote(AWKWARD, safe='')}@{address}/{name}?connect_timeout=5\n"},
        {"url": f"postgres://{name}@{address}/{name}", "password": AWKWARD, "sslmode": "disable"},
    ):
        environ = mount(tmp_path, secret)
        assert await ask(environ) == name
        assert describe(configured(environ)) == f"{name}@{address}/{name}"


async def test_an_open_pool_picks_up_a_rotated_password(postgres, tmp_path):
    keys = account(postgres, "first-password")
    url = configured(mount(tmp_path, keys))
    await upgrade(url)

    async def backend():
        async with database.connection() as connection:
            return await connection.fetchval("SELECT pg_backend_pid()")

    async with Database.open(url, size=1) as database:
        before = await backend()
        set_password(postgres, keys["username"], "second-password")
        async with database.connection() as connection:
            connection.terminate()
        with pytest.raises(Unavailable, match="password authentication failed") as refused:
            await backend()
        assert "-password" not in str(refused.value)
        mount(tmp_path, keys | {"password": "second-password"})
        assert await backend() != before


@pytest.mark.parametrize("source", ["url", "secret"])
async def test_a_ca_verifies_the_server_and_is_read_at_every_connect(tls_server, tmp_path, source):
    ca = tmp_path / "ca.crt"
    url = f"{tls_server.url}?sslmode=disable"
    environ = {"TALLY_DATABASE_URL": url} if source == "url" else mount(tmp_path, {"uri": url})
    environ["TALLY_DATABASE_CA_FILE"] = str(ca)
    with pytest.raises(BadInput, match=r"ca\.crt as the database's CA: No such file"):
        await ask(environ)
    ca.write_text("not a certificate")
    with pytest.raises(BadInput, match="holds no PEM certificate"):
        await ask(environ)
    ca.write_bytes(certificate("127.0.0.1")[0])
    with pytest.raises(TallyError, match=r"certificate is not trusted.*TALLY_DATABASE_CA_FILE"):
        await ask(environ)
    ca.write_bytes((tls_server.folder / "server.crt").read_bytes())
    assert await ask(environ, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") is True


async def test_the_host_name_is_verified_unless_the_mode_is_verify_ca(tls_server):
    url = tls_server.url.replace("127.0.0.1", "localhost")
    ca = {"TALLY_DATABASE_CA_FILE": str(tls_server.folder / "server.crt")}
    with pytest.raises(TallyError, match="Hostname mismatch"):
        await ask(ca | {"TALLY_DATABASE_URL": url})
    assert await ask(ca | {"TALLY_DATABASE_URL": f"{url}?sslmode=verify-ca"}) == "tally"


async def test_with_a_ca_a_server_without_tls_is_refused(postgres, tmp_path):
    (tmp_path / "ca.crt").write_bytes(certificate("127.0.0.1")[0])
    with pytest.raises(TallyError, match="rejected SSL"):
        await ask({"TALLY_DATABASE_URL": postgres.url, "TALLY_DATABASE_CA_FILE": str(tmp_path / "ca.crt")})


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tally:hunter@{address}/tally",
        "postgresql://tally:hunter@hunter@{address}/tally",
        "postgresql://tally:12/hunter@{address}/tally",
        "postgresql://tally:hunter?hunter@{address}/tally",
        "postgresql://tally:hunter#hunter@{address}/tally",
        "postgresql://tally:[hunter]@{address}/tally",
        "postgresql://tally:hunter",
        "postgresql://{address}/tally?user=tally&password=hunter",
        "postgresql://tally:hunter@{address}/tally?sslmode=always",
        "host=127.0.0.1 password=hunter",
    ],
)
async def test_no_message_holds_the_password(postgres, url):
    url = url.format(address=f"127.0.0.1:{urlsplit(postgres.url).port}")
    with pytest.raises(TallyError) as refused:
        await connect(url)
    assert "hunter" not in "".join(traceback.format_exception(refused.value)) + describe(url)


async def test_an_unusable_secret_is_explained(postgres, tmp_path):
    keys = account(postgres, "password")
    for change, complaint in (
        ({"host": ""}, "has no host: it needs the key uri, or"),
        ({"username": ""}, "has no username or user"),
        ({"port": "postgres"}, "malformed host or port"),
        ({"password": "password\n"}, "ends in a line break"),
    ):
        with pytest.raises(TallyError, match=complaint):
            await ask(mount(tmp_path, keys | change))


async def test_verifying_with_no_ca_asks_for_one(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PGSSLROOTCERT", raising=False)
    with pytest.raises(BadInput, match="needs a CA: set TALLY_DATABASE_CA_FILE"):
        await ask(mount(tmp_path, account(postgres, "password") | {"sslmode": "verify-full"}))


def test_exactly_one_source_is_needed():
    with pytest.raises(BadInput, match="No database is configured"):
        configured({})
    with pytest.raises(BadInput, match="keep one"):
        configured({"TALLY_DATABASE_URL": "postgresql://db/tally", "TALLY_DATABASE_DIR": "/secret"})
