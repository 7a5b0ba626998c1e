"""The same burst on one replica and then on two. Argo has no counterpart: its second replica stands by."""

import asyncio

from bench.versus.gauges import audited
from bench.versus.row import OURS, Line, Row, scaled
from bench.versus.work import many
from tally_ledger.shards import SHARDS
from tests.support.databases import sql
from tests.support.waiting import until

_SHARES = "SELECT count(*) FROM ledger.leases WHERE owner IS NOT NULL GROUP BY owner"
_COMMITS = """
SELECT split_part(name, '-', 1) AS burst, count(DISTINCT events.xmin::text)
FROM ledger.events JOIN ledger.workflows USING (stream) WHERE name ~ '^(alone|together)' GROUP BY 1
"""


async def measure(trial, scale):
    count = scaled(2000, scale)

    def shared():
        return [row["count"] for row in sql(trial.contender.database_url, _SHARES)] == [SHARDS // 2] * 2

    await trial.begin()
    with trial.timed() as alone:
        await trial.run(many(count, "alone"))
    trial.contender.start(trial, "second")
    await asyncio.to_thread(until, shared, "the shards to be shared")
    await trial.run(many(20, "warm", length=0))
    with trial.timed() as together:
        await trial.run(many(count, "together"))
    second = audited(trial.sandbox, trial.namespace)["second", "create", "pods"]
    commits = sql(trial.contender.database_url, _COMMITS)
    trial.details["commits"] = {row["burst"]: row["count"] for row in commits}
    return {
        "share": 100 * max(second, count - second) / count,
        "cpu": together["controller"] / alone["controller"],
    }


ROW = Row(
    "replicas",
    lambda scale: f"Two replicas, {scaled(2000, scale):,} one-pod workflows",
    measure,
    (
        Line("share", "pods created by the busier one", "%", limit=55),
        Line("cpu", "total CPU, against one replica's", "x", limit=1.2),
    ),
    (OURS,),
    audit=True,
)
