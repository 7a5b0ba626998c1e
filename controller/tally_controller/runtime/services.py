"""What all the runners of one controller share. The clock, store and cluster are interfaces, so that a
simulation can drive the real runtime."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from tally_controller.engine.run import Environment
from tally_controller.kube.api import Cluster
from tally_controller.runtime.lanes import Lanes
from tally_controller.runtime.options import Options
from tally_controller.runtime.pace import Pace
from tally_controller.runtime.tenure import Tenure
from tally_ledger.store import Store


@dataclass
class Services:
    now: Callable[[], datetime]
    store: Store
    cluster: Cluster
    tenure: Tenure
    options: Options
    environment: Environment
    tasks: asyncio.TaskGroup
    lanes: Lanes
    turns: asyncio.Lock = field(default_factory=asyncio.Lock)
    """The queue of workflows with something to decide, one place each. One decides per turn of the event
    loop."""
    claims_changed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set after a commit that asked for locks or gave them back."""
    mail_posted: asyncio.Event = field(default_factory=asyncio.Event)
    """Set to have the mailbox read now, rather than at its next poll."""
    pace: Pace = field(default_factory=Pace)

    def call_at(self, when: datetime, callback: Callable[[], None]) -> asyncio.TimerHandle:
        # A long sleep is cut up, since the event loop's clock and the calendar's drift apart.
        seconds = min((when - self.now()).total_seconds() + 0.001, 600)
        return asyncio.get_running_loop().call_later(max(seconds, 0), callback)


def pause_after(failures: int, longest: float) -> float:
    """Seconds to wait before trying again."""
    return min(longest, 0.1 * 2.0 ** min(failures - 1, 20))
