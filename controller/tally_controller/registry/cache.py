"""Remembers recent answers, and lets workflows that ask at the same time share one look-up."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tally_controller.registry.allow_list import AllowList
from tally_controller.registry.errors import LookupFailed
from tally_controller.registry.image import fetch_entrypoint
from tally_controller.registry.logins import logins_for
from tally_controller.registry.reference import DIGEST, Reference, parse_reference
from tally_schema.problems import quote
from tally_schema.settings import Entrypoint, Settings

# An answer is shared only among those who have the same logins and may contact the same hosts.
_Key = tuple[Reference, bytes, tuple[str, ...]]


class EntrypointCache:
    def __init__(
        self, size: int = 1024, tag_seconds: float = 600, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._size = size
        self._tag_seconds = tag_seconds
        self._clock = clock
        self._answers: OrderedDict[_Key, tuple[Entrypoint, float]] = OrderedDict()
        self._pending: dict[_Key, asyncio.Task[Entrypoint]] = {}

    async def look_up(
        self, image: str, *, settings: Settings, credentials: Sequence[Mapping[str, Any]] = ()
    ) -> Entrypoint:
        """`credentials` are the decoded documents of pull Secrets. Raises `LookupFailed`."""
        if image in settings.images:
            return settings.images[image]
        try:
            reference = parse_reference(image)
            return await self._answer(
                reference, settings.image_registries, logins_for(reference, credentials)
            )
        except LookupFailed as error:
            raise LookupFailed(
                f"cannot look up the entrypoint of image {quote(image, 300)}: {error}. "
                "Give the container a command, or list the image in the images setting",
                transient=error.transient,
            ) from error

    async def _answer(
        self, reference: Reference, hosts: tuple[str, ...], logins: Sequence[str]
    ) -> Entrypoint:
        key = (reference, hashlib.sha256("\n".join(logins).encode()).digest(), hosts)
        if key in self._answers:
            answer, fetched_at = self._answers[key]
            if DIGEST.fullmatch(reference.version) or self._clock() - fetched_at < self._tag_seconds:
                self._answers.move_to_end(key)
                return answer
        if key not in self._pending:
            task = asyncio.create_task(fetch_entrypoint(reference, AllowList(hosts), logins))
            task.add_done_callback(lambda done: self._settle(key, done))
            self._pending[key] = task
        return await asyncio.shield(self._pending[key])

    def _settle(self, key: _Key, task: asyncio.Task[Entrypoint]) -> None:
        del self._pending[key]
        if not task.cancelled() and task.exception() is None:
            self._answers[key] = (task.result(), self._clock())
            self._answers.move_to_end(key)
            if len(self._answers) > self._size:
                self._answers.popitem(last=False)


look_up = EntrypointCache().look_up
