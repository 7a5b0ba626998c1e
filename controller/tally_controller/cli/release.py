"""`tally release`."""

from __future__ import annotations

import os
import sys
from collections import Counter
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tally_controller.cli.escaping import safe
from tally_controller.cli.flags import AllNamespaces, Switch
from tally_controller.cli.session import Target
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from tally_controller.runtime.release import Outcome, Release

_UNRECORDED = (
    "--without-database releases pods without recording them. If one is then deleted, its result is lost, "
    "and if the ledger had not yet recorded its creation, a controller that returns runs the step again."
)


def release(
    *,
    namespace: Annotated[str | None, Parameter(name=["--namespace", "-n"])] = None,
    context: str | None = None,
    kubeconfig: str | None = None,
    all_namespaces: AllNamespaces = False,
    dry_run: Switch = False,
    wait: float = 0,
    without_database: Switch = False,
    instanceid: str | None = None,
) -> None:
    """Take Tallyflow's finalizer off pods, for an uninstall or a long outage. Stop the controllers first.

    What each pod shows is recorded before its finalizer goes, so no step runs again when a controller
    returns. Exits 1 if a pod had to be kept.

    Parameters
    ----------
    namespace
        The namespace of the pods. By default TALLY_NAMESPACE, or else all.
    context
        The kubeconfig context to use.
    kubeconfig
        The kubeconfig file to use, in place of KUBECONFIG.
    all_namespaces
        Cover all namespaces, whatever TALLY_NAMESPACE says.
    dry_run
        Say what would be done, and change nothing.
    wait
        Seconds to wait for the controllers' leases to end.
    without_database
        Record nothing. Results may be lost, and a step may run again if a controller returns.
    instanceid
        With --without-database, the instance id whose pods to release. By default, that of the settings.
    """
    import asyncio

    from tally_controller.runtime.options import read_options
    from tally_controller.runtime.release import Release
    from tally_controller.runtime.settings_file import read_settings
    from tally_schema.settings import load_settings

    target = Target(namespace=namespace, context=context, kubeconfig=kubeconfig)
    options = read_options(os.environ)
    if all_namespaces and target.namespace is not None:
        raise BadInput("Give -n or -A, not both.")
    if instanceid is not None and not without_database:
        raise BadInput(
            "--instanceid goes with --without-database: otherwise the ledger says which pods are ours."
        )
    served = "" if all_namespaces else options.namespace
    namespace = served if target.namespace is None else target.resolve_namespace()

    async def run() -> list[Outcome]:
        async with target.cluster() as cluster:
            job = Release(cluster, namespace, dry_run=dry_run)
            if not without_database:
                return await _recorded(job, wait, dry_run)
            if instanceid is None:
                return await job.unrecorded(read_settings(options.settings_file).instance_id)
            return await job.unrecorded(load_settings({"instanceID": instanceid}).instance_id)

    if not _report(asyncio.run(run()), dry_run):
        sys.exit(1)


async def _recorded(job: Release, wait: float, dry_run: bool) -> list[Outcome]:
    from tally_controller.runtime.options import database_url
    from tally_controller.runtime.release import every_shard, live_controllers
    from tally_ledger.postgres.database import Database

    async with AsyncExitStack() as stack:
        try:
            database = await stack.enter_async_context(Database.open(database_url(os.environ)))
        except TallyError as error:
            raise type(error)(f"{error} No pod was released. {_UNRECORDED}") from None
        if not dry_run:
            return await job.recorded(database, await stack.enter_async_context(every_shard(database, wait)))
        if live := await live_controllers(database):
            print(safe(f"These controllers would have to stop first: {', '.join(live)}."))
        return await job.recorded(database, {})


def _report(outcomes: list[Outcome], dry_run: bool) -> bool:
    from tally_controller.runtime.release import Fate

    verb = "Would release" if dry_run else "Released"
    for each in sorted(outcomes, key=lambda each: (each.namespace, each.name)):
        action = "Left" if each.fate in (Fate.KEPT, Fate.FOREIGN) else verb
        print(safe(f"{action} {each.namespace}/{each.name}: {each.reason or each.fate}."))
    counts = Counter(each.fate for each in outcomes)
    left = counts[Fate.KEPT] + counts[Fate.FOREIGN]
    print(f"{verb} {len(outcomes) - left:,} of {len(outcomes):,} pods that had the finalizer.")
    if counts[Fate.UNFINISHED]:
        print(
            f"Not yet ended: {counts[Fate.UNFINISHED]:,}. If such a pod is deleted before a controller has "
            "seen it end, its step ends in Error, and gets a new attempt only if its manifest asks for that."
        )
    if counts[Fate.UNRECORDED]:
        print(_UNRECORDED)
    return not counts[Fate.KEPT]
