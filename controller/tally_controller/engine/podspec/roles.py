"""What the wrapper does in one container besides run its command: a few lines of shell, read first."""

import re
import shlex

from tally_controller.engine.podspec.cast import Cast
from tally_controller.engine.podspec.plan import MAIN, Document, PodPlan, PodSpecError
from tally_controller.lang import durations
from tally_schema.errors import TallyError
from tally_schema.problems import quote

_DEFAULT_GRACE_SECONDS = 30


def role(name: str, cast: Cast, plan: PodPlan, spec: Document, *, receives: bool, outputs: list[str]) -> str:
    """Empty if there is nothing more to do. The functions are in tally_executor's company.sh and carry.sh."""
    lines, before = [], []
    if name in cast.stoppable:
        lines.append('. "$dir/company.sh"')
        grace = spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS)
        before += [shlex.join(["follow", *cast.members.get(name, ())]), shlex.join(["obey", str(grace)])]
    if receives or (name == MAIN and outputs):
        lines.append('. "$dir/carry.sh"')
    if receives:
        before.append('. "$dir/arrivals"')
    if before:
        lines.append(_function("before", " && ".join(before)))
    if name in cast.members and (retry := _retry((plan.template.container_set or {}).get("retryStrategy"))):
        lines.append(_function("again", retry))
    if plan.logs and name in cast.steps:
        lines.append('log=$own.log; true >"$log"')
    if name == MAIN and name in cast.members and (outputs or plan.template.outputs.parameters):
        # Any member may write an output to a shared volume.
        lines.append(
            _function("after", shlex.join(["outwait", *(each for each in cast.steps if each != MAIN)]))
        )
    if name == MAIN and outputs:
        lines.append(_function("at_last", shlex.join(["hand_over", *outputs])))
    return "\n".join(lines)


def _function(name: str, body: str) -> str:
    return f"{name}() {{ {body}; }}"


def _retry(strategy: Document | None) -> str:
    """As in Argo, `retries` counts the first attempt too."""
    retries, pause = (strategy or {}).get("retries"), (strategy or {}).get("duration")
    if retries is None:
        return ""
    if not re.fullmatch("[0-9]{1,9}", str(retries)):
        raise PodSpecError(f"containerSet.retryStrategy.retries is {quote(retries)}, not a whole number")
    try:
        seconds = durations.parse(pause).total_seconds() if pause else 0
    except TallyError as error:
        raise PodSpecError(f"containerSet.retryStrategy.duration: {error}") from error
    if seconds < 0:
        raise PodSpecError(f"containerSet.retryStrategy.duration is {quote(pause)}, which is negative")
    return f"retry {int(retries)} {seconds:.3f}"
