"""What a row of the table is made of."""

from collections.abc import Callable
from dataclasses import dataclass

OURS, IN_LEDGER, BARE, DEFAULTS = "tallyflow", "tallyflow-ledger", "bare", "argo-defaults"
ARGO = (DEFAULTS, "argo-tuned", "argo-offload")
EAGER, PATIENT = "argo-eager", "argo-patient"


@dataclass(frozen=True)
class Line:
    """One figure, and its target: at least `times` better than the rival, and no more than `limit`."""

    figure: str
    label: str
    unit: str
    times: float | None = None
    limit: float | None = None
    ours: str = OURS
    rival: str | None = None
    """By default, Argo's best setting for this figure."""
    more_is_better: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    describe: Callable[[float], str]
    """Takes the scale."""
    measure: Callable
    """Takes a trial and the scale, and gives figures by name."""
    lines: tuple[Line, ...]
    contenders: tuple[str, ...] = (OURS, BARE, *ARGO, PATIENT)
    node: str | None = "simulated"
    """With None there is no cluster, and no trial."""
    audit: bool = False
    once: tuple[str, ...] = ()
    """Settings of Argo that are bound by a timer here, so one run says enough."""
    alone: bool = False
    """Each contender fills a cluster of its own, once, and has all its runs there. `measure` then takes
    their number too, and gives the figures of each."""


def scaled(count, scale, least=2):
    return max(least, round(count * scale))
