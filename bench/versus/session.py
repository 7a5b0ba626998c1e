"""Runs one row. Each run has a new cluster, on which the contenders take turns."""

import asyncio
import os
import platform
import tempfile
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import uvloop
from msgspec.structs import replace

from bench.versus.api import Api
from bench.versus.results import Measurement, Sample, compare
from bench.versus.row import DEFAULTS
from bench.versus.trial import NoResult, Trial
from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.plan import Layout
from tests.support.databases import sql

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


class _Over(Exception):
    """Ends a trial's background tasks."""


def measure(row, contenders, scale, runs, *, limit, defaults_limit):
    """Gives the measurement so far, after each trial."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    machine = (
        f"{os.cpu_count()} {platform.machine()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
    )
    measurement = Measurement(row.name, scale, machine, [])
    turns = [(0, [each]) for each in contenders] if row.alone else _turns(row, contenders, runs, measurement)
    for run, entered in turns:
        with _cluster(row) as sandbox:
            for contender in entered:
                seconds = defaults_limit if contender.name == DEFAULTS else limit
                samples = uvloop.run(_samples(row, sandbox, contender, scale, runs, seconds))
                measurement.samples += [replace(each, run=n) for n, each in enumerate(samples, run)]
                yield measurement


def _turns(row, contenders, runs, measurement):
    for run in range(runs):
        entered = worth_repeating(row, contenders, measurement) if run else contenders
        # Each trial leaves its objects behind, so the order is reversed every other run.
        yield run, entered[:: -1 if run % 2 else 1]


def worth_repeating(row, contenders, measurement):
    """Of Argo's settings, those that a ratio rests on."""
    rivals = {compare(measurement, line).rival for line in row.lines} - set(row.once)
    return [each for each in contenders if each.name in rivals or not each.name.startswith("argo")]


@contextmanager
def _cluster(row):
    if row.node is None:
        yield None
        return
    folder = Path(tempfile.mkdtemp(prefix="versus-"))
    with Sandbox.up(folder, node=row.node, controller=False, migrate=False, tied=True, audit=row.audit) as up:
        _stretch_password(up.database_url)
        if row.audit:  # The sandbox's own policy leaves out Events and Argo's task results.
            Layout(up.directory).write_config("audit-policy.json", _AUDIT_POLICY)
            up.restart("apiserver")
        yield up


def _stretch_password(url):
    """Argo's driver refuses the sandbox's single round of SCRAM, so all log in with Postgres's default."""
    sql(url, "ALTER ROLE CURRENT_USER SET scram_iterations = 4096")
    sql(url, f"ALTER ROLE CURRENT_USER PASSWORD '{urlsplit(url).password}'")


async def _samples(row, sandbox, contender, scale, runs, limit):
    async def figures_of(trial):
        return await row.measure(trial, scale, runs) if row.alone else [await row.measure(trial, scale)]

    before, found, details, failure = os.getloadavg()[0], [{}], {}, ""
    try:
        async with asyncio.timeout(limit):
            if sandbox is None:
                found = await figures_of(None)
            else:
                found, details = await _try(sandbox, contender, figures_of)
    except* TimeoutError:
        failure = f"not done in {limit:g} s"
    except* NoResult as errors:
        failure = str(errors.exceptions[0])
    load = (round(before, 1), round(os.getloadavg()[0], 1))
    return [Sample(contender.name, load, figures, details, failure) for figures in found]


async def _try(sandbox, contender, figures_of):
    async with Api.open(sandbox) as api, AsyncExitStack() as cleanup:
        try:
            async with asyncio.TaskGroup() as tasks:
                trial = Trial(sandbox, api, contender, tasks, cleanup)
                tasks.create_task(trial.keep_watch())
                found = await figures_of(trial)
                raise _Over
        except* _Over:
            pass
    return found, trial.details
