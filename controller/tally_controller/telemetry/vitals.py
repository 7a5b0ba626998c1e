"""Reads the gauges off a running controller when they are asked for, so that no event pays for them."""

import os
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import msgspec

from tally_controller.engine.recovery import awaits_recovery
from tally_controller.telemetry import metrics
from tally_controller.telemetry.declared import DECLARED
from tally_controller.telemetry.instruments import Family, Gauge
from tally_controller.telemetry.meter import Meter
from tally_ledger.model import Pod
from tally_ledger.state import State


class Vitals(msgspec.Struct, frozen=True, kw_only=True):
    ready: bool
    lease_valid: bool
    shards: int
    foreign: int
    states: list[State]
    meters: list[Meter]
    queues: dict[str, list[float]]
    """When each item joined, on the monotonic clock."""


def collect(vitals: Vitals) -> list[Family]:
    metrics.READY.set(vitals.ready)
    metrics.LEASE.set(vitals.lease_valid)
    metrics.SHARDS.set(vitals.shards)
    metrics.FOREIGN.set(vitals.foreign)
    _read_states(vitals.states)
    now = time.monotonic()
    turns = [meter.queued_at for meter in vitals.meters if meter.queued_at is not None]
    for queue, joined in (vitals.queues | {"turns": turns}).items():
        metrics.QUEUE_DEPTH.set(len(joined), queue)
        metrics.QUEUE_AGE.set(now - min(joined, default=now), queue)
    running = chain.from_iterable(each for meter in vitals.meters for each in meter.ticking.values())
    DECLARED.tick(running, datetime.now(UTC))
    metrics.DECLARED_SERIES.set(DECLARED.size)
    metrics.CPU.reach(time.process_time())
    with suppress(OSError):  # only Linux has it
        metrics.MEMORY.set(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
    return [*(instrument.read() for instrument in metrics.CATALOGUE), *DECLARED.read()]


def _read_states(states: list[State]) -> None:
    """The cost follows the nodes in progress, not the size of their workflows."""
    unfinished = [
        state.workflow for state in states if not (state.workflow.finished or state.workflow.queued)
    ]
    pods = (pod for state in states for node in state.unreleased if (pod := state.nodes[node].pod))
    waits = (wait for state in states for node in state.unsettled if (wait := state.nodes[node].wait))
    metrics.HELD.set(sum(bool(state.workflow.held) and not state.workflow.gone for state in states))
    metrics.AWAITING_RECOVERY.set(sum(map(awaits_recovery, states)))
    _set_all(metrics.WORKFLOWS, Counter(workflow.phase for workflow in unfinished))
    _set_all(metrics.PODS, Counter(map(_phase, pods)))
    _set_all(metrics.WAITING, Counter(wait.kind for wait in waits))


def _phase(pod: Pod) -> str:
    return "Ended" if pod.end else "Running" if pod.start else "Pending" if pod.uid else "Creating"


def _set_all(gauge: Gauge, counts: Counter[str]) -> None:
    [known] = gauge.labels.values()
    for value in known:
        gauge.set(counts[value], value)
