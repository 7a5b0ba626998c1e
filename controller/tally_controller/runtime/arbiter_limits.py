"""The limits that ConfigMaps hold. They are read in the background, and only while somebody waits."""

import asyncio
import re
from collections.abc import Callable

import msgspec
import structlog

from tally_controller.engine.arbitration import Limit
from tally_controller.kube.api import CONFIG_MAPS, Cluster, Refused, Unanswered
from tally_ledger.queues import LARGEST_LIMIT, parts
from tally_schema.problems import quote

log = structlog.get_logger()

_REFRESH_SECONDS = 2.0
_STALE_SECONDS = 5.0
"""Nothing is granted by a limit that was read longer ago."""
_FAULT_SECONDS = 1.0
"""A fault must last this long to count, since tools replace a ConfigMap by deleting it, and it is believed
for no longer."""

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_NUMBER = re.compile(r"\+?[0-9]{1,10}")


class _ConfigMap(msgspec.Struct):
    data: dict[str, str] = {}


class _Reading(msgspec.Struct, frozen=True):
    limit: int | str
    refresh_at: float
    expires_at: float


class ConfiguredLimits:
    def __init__(self, cluster: Cluster, tasks: asyncio.TaskGroup, on_news: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._tasks = tasks
        self._on_news = on_news
        self._clock = asyncio.get_running_loop().time
        self._readings: dict[str, _Reading] = {}
        self._being_read: set[str] = set()

    def of(self, lock: str) -> Limit:
        """Never waits. If the answer changes, `on_news` is called with the lock."""
        reading = self._readings.get(lock)
        if (reading is None or self._clock() >= reading.refresh_at) and lock not in self._being_read:
            self._being_read.add(lock)
            self._tasks.create_task(self._refresh(lock))
        return self._known(lock)

    def prune(self) -> None:
        self._readings = {
            lock: each for lock, each in self._readings.items() if self._known(lock) is not None
        }

    def _known(self, lock: str) -> Limit:
        reading = self._readings.get(lock)
        return reading.limit if reading and self._clock() < reading.expires_at else None

    async def _refresh(self, lock: str) -> None:
        try:
            if isinstance(limit := await self._read(lock), str):
                await asyncio.sleep(_FAULT_SECONDS)
                limit = await self._read(lock)
        except (Refused, Unanswered) as error:
            log.warning("a semaphore's limit was not read", lock=lock, error=str(error))
            await asyncio.sleep(_REFRESH_SECONDS)
            return
        finally:
            self._being_read.discard(lock)
        news, now = limit != self._known(lock), self._clock()
        spans = (_REFRESH_SECONDS, _STALE_SECONDS) if isinstance(limit, int) else (_FAULT_SECONDS,) * 2
        self._readings[lock] = _Reading(limit, now + spans[0], now + spans[1])
        if news:
            self._on_news(lock)

    async def _read(self, lock: str) -> int | str:
        namespace, _, rest = parts(lock)
        name, _, key = rest.partition("/")
        which = f"the semaphore's ConfigMap {quote(name)} in namespace {quote(namespace)}"
        if not (_NAME.fullmatch(name) and _NAME.fullmatch(namespace)):
            return f"{which} cannot exist: that is not a valid name"
        try:
            found = await self._cluster.get(CONFIG_MAPS, namespace, name, _ConfigMap)
        except Refused as error:
            if error.status not in (400, 403):
                raise
            return f"{which} cannot be read: {error}"
        if found is None:
            return f"{which} does not exist"
        if key not in found.data:
            return f"{which} does not have the key {quote(key)}"
        value = found.data[key].strip()
        # The value is not quoted, or submitting a workflow would be a way to read any ConfigMap.
        if not _NUMBER.fullmatch(value) or int(value) > LARGEST_LIMIT:
            return f"{which} must have a whole number from 0 to {LARGEST_LIMIT:,} under the key {quote(key)}"
        return int(value)
