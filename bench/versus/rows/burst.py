"""Many small workflows, from the first submission to the last one's end."""

from bench.versus.row import BARE, Line, Row, scaled
from bench.versus.work import many


async def measure(trial, scale):
    works = many(scaled(5000, scale))
    await trial.begin()
    with trial.timed() as spent:
        await trial.run(works)
    return {"rate": 60 * len(works) / spent["wall"]}


ROW = Row(
    "burst",
    lambda scale: f"{scaled(5000, scale):,} one-pod workflows at once",
    measure,
    (
        Line("rate", "workflows per minute", "", times=2, more_is_better=True),
        Line("rate", "the same, against the bare API server", "", times=0.7, rival=BARE, more_is_better=True),
    ),
)
