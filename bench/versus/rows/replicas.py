"""The same bursts on one replica and on two. Argo has no counterpart: its second replica stands by."""

import asyncio
from collections import Counter

from bench.versus.gauges import audited
from bench.versus.row import OURS, Line, Row, scaled
from bench.versus.work import many
from tally_ledger.shards import SHARDS
from tests.support.databases import sql
from tests.support.waiting import until

_PARTS = ("wall", "controller", "postgres", "kube-apiserver")
_SHARES = "SELECT count(*) FROM ledger.leases WHERE owner IS NOT NULL GROUP BY owner"
_COMMITS = """
SELECT split_part(name, '-', 1) AS burst, count(DISTINCT events.xmin::text)
FROM ledger.events JOIN ledger.workflows USING (stream) WHERE name ~ '^(alone|together)' GROUP BY 1
"""


async def measure(trial, scale):
    half, seconds = scaled(1000, scale), Counter()

    async def burst(kind, turn):
        with trial.timed() as spent:
            await trial.run(many(half, f"{kind}-{turn}"))
        seconds.update({(kind, part): spent[part] for part in _PARTS})

    await trial.begin()
    # The same work costs more as the cluster fills, and this order cancels that.
    await burst("alone", 1)
    trial.contender.start(trial, "second")
    await _shared_by(trial, 2)
    await trial.run(many(20, "warm", length=0))
    await burst("together", 1)
    await burst("together", 2)
    trial.stop_last()
    await _shared_by(trial, 1)
    await burst("alone", 2)
    second = audited(trial.sandbox, trial.namespace)["second", "create", "pods"]
    commits = dict(map(tuple, sql(trial.contender.database_url, _COMMITS)))
    trial.details = {
        kind: {"commits": count} | {part: round(seconds[kind, part], 2) for part in _PARTS}
        for kind, count in commits.items()
    }
    return {
        "share": 100 * max(second, 2 * half - second) / (2 * half),
        "cpu": seconds["together", "controller"] / seconds["alone", "controller"],
    }


async def _shared_by(trial, replicas):
    def even():
        shares = [row["count"] for row in sql(trial.contender.database_url, _SHARES)]
        return shares == [SHARDS // replicas] * replicas

    await asyncio.to_thread(until, even, "the shards to be shared")


ROW = Row(
    "replicas",
    lambda scale: f"Two replicas, {2 * scaled(1000, scale):,} one-pod workflows",
    measure,
    (
        Line("share", "pods created by the busier one", "%", limit=55),
        Line("cpu", "total CPU, against one replica's", "x", limit=1.2),
    ),
    (OURS,),
    audit=True,
)
