"""Checks `synchronization`."""

from collections.abc import Sequence

from tally_controller.engine.validate import names
from tally_controller.engine.validate.findings import Site
from tally_schema.manifest import Mutex, SemaphoreRef, Synchronization

MOST_LOCKS = 16


def check_locks(wanted: Synchronization, at: Site) -> None:
    if len(wanted.mutexes) + len(wanted.semaphores) > MOST_LOCKS:
        return at.fail(
            f"has {len(wanted.mutexes) + len(wanted.semaphores)} locks, and the limit is {MOST_LOCKS}"
        )
    for index, mutex in enumerate(wanted.mutexes):
        if not mutex.name:
            at("mutexes", index, "name").fail("is required")
    for index, semaphore in enumerate(wanted.semaphores):
        _check_semaphore(semaphore, at("semaphores", index))
    _check_list(wanted.mutexes, at("mutexes"))
    _check_list(wanted.semaphores, at("semaphores"))


def _check_list(locks: Sequence[Mutex | SemaphoreRef], at: Site) -> None:
    for index, lock in enumerate(locks):
        if lock.namespace and (fault := names.DNS_LABEL.fault(lock.namespace)):
            at(index, "namespace").fail(fault)
        if lock in locks[:index]:
            at(index).warn("is listed twice, and is taken once")


def _check_semaphore(semaphore: SemaphoreRef, at: Site) -> None:
    if (semaphore.config_map_key_ref is None) == (semaphore.database is None):
        at.fail("needs exactly one of configMapKeyRef and database, to take its limit from")
    elif semaphore.database and not semaphore.database.key:
        at("database", "key").fail("is required")
    elif semaphore.config_map_key_ref is not None:
        for field in ("name", "key"):
            if not semaphore.config_map_key_ref.get(field):
                at("configMapKeyRef", field).fail("is required")
