"""What one long workflow with a large spec writes to etcd: its object, its pods and all else."""

from functools import partial

from bench.versus.gauges import etcd_bytes
from bench.versus.row import ARGO, BARE, IN_LEDGER, OURS, Line, Row, scaled
from bench.versus.work import Work

_LEASES = 2000  # What an idle API server may write between two readings.


async def measure(trial, scale):
    await trial.begin()
    written = partial(trial.settled, partial(etcd_bytes, trial.sandbox), slack=_LEASES)
    before = await written()
    await trial.run([Work("long", length=scaled(50, scale), size=200_000)])
    return {"written": await written() - before}


ROW = Row(
    "etcd",
    lambda scale: f"{scaled(50, scale)} sequential steps, 200 KB spec",
    measure,
    (
        Line("written", "bytes written to etcd", "B", times=10),
        Line("written", "the same, spec in the ledger", "B", times=25, ours=IN_LEDGER),
    ),
    (OURS, IN_LEDGER, BARE, *ARGO),
)
