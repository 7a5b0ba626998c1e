"""A database of its own for each test that needs one."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

import asyncpg

from tally_schema.migrations.upgrade import upgrade
from tests.support.waiting import until

_TEMPLATE = f"migrated_{secrets.token_hex(6)}"
_servers_with_template = set()
_made = []


def blocking(coroutine):
    """Run a coroutine to its end, whether or not this thread is running an event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def sql(url, query, *arguments):
    async def fetch():
        connection = await asyncpg.connect(url, statement_cache_size=0)
        try:
            return await connection.fetch(query, *arguments)
        finally:
            await connection.close()

    return blocking(fetch())


def new_database(server_url, *, migrated=True):
    if not migrated:
        return _copy(server_url, "template1")
    if server_url not in _servers_with_template:
        sql(server_url, f"CREATE DATABASE {_TEMPLATE}")
        blocking(upgrade(_url_of(server_url, _TEMPLATE)))
        _servers_with_template.add(server_url)
    url = _copy(server_url, _TEMPLATE)
    sql(url, "UPDATE ledger.identity SET id = gen_random_uuid()")
    return url


def copy_database(server_url, url):
    """A backup, as a new database. Nothing may be connected to the original."""
    return _copy(server_url, urlsplit(url).path.lstrip("/"))


@contextmanager
def dropping_new_databases():
    """Each takes 9 MB and an autovacuum worker a minute, and the whole suite makes about a thousand."""
    before = len(_made)
    try:
        yield
    finally:
        while len(_made) > before:
            until(partial(_dropped, *_made.pop()), "autovacuum to leave a database")


def _dropped(server_url, name):
    try:
        with suppress(ConnectionRefusedError):  # The server has ended, and the database with it.
            sql(server_url, f"DROP DATABASE {name} WITH (FORCE)")
    except asyncpg.InsufficientPrivilegeError:  # FORCE may not end an autovacuum worker, which has no role.
        return False
    return True


def _copy(server_url, template):
    name = f"test_{secrets.token_hex(6)}"
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE {template}")
    _made.append((server_url, name))
    return _url_of(server_url, name)


def _url_of(server_url, name):
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()
