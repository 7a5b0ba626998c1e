"""A database of its own for each test that needs one."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import asyncpg

from tally_schema.migrations.upgrade import upgrade

_TEMPLATE = f"migrated_{secrets.token_hex(6)}"
_servers_with_template = set()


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
    def url_of(name):
        return urlsplit(server_url)._replace(path=f"/{name}").geturl()

    if migrated and server_url not in _servers_with_template:
        sql(server_url, f"CREATE DATABASE {_TEMPLATE}")
        blocking(upgrade(url_of(_TEMPLATE)))
        _servers_with_template.add(server_url)
    name = f"test_{secrets.token_hex(6)}"
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE {_TEMPLATE if migrated else 'template1'}")
    if migrated:
        sql(url_of(name), "UPDATE ledger.identity SET id = gen_random_uuid()")
    return url_of(name)


def copy_database(server_url, url):
    """A backup, as a new database. Nothing may be connected to the original."""
    name = f"test_{secrets.token_hex(6)}"
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE {urlsplit(url).path.lstrip('/')}")
    return urlsplit(url)._replace(path=f"/{name}").geturl()
