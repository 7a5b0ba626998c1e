"""What the cluster said when a pod could not run, and what can be done about it."""

import re

from tally_controller.engine.names import COMPLETED
from tally_controller.explain.inquiry import Cause
from tally_ledger.model import Wait, WaitKind

_SPEAKERS = {
    WaitKind.ADMISSION: "the API server refuses its pod",
    WaitKind.SCHEDULING: "the scheduler finds no host for its pod",
    WaitKind.STARTING: "its container cannot start",
}
_POD_COUNT = re.compile(r"limited: (\S+,)?count/pods=")


def pod_wait(wait: Wait, namespace: str) -> Cause:
    advice = ""
    if _POD_COUNT.search(wait.message):
        advice = (
            "Finished pods count against count/pods too. Free them with "
            f"`kubectl delete pods -n {namespace} -l {COMPLETED}=true`, or set podGC so that they go "
            "by themselves. A quota on `pods` counts only those that have not finished."
        )
    elif "exceeded quota" in wait.message:
        advice = f"It is tried again until there is room: see `kubectl describe quota -n {namespace}`."
    return Cause(f"{_SPEAKERS.get(wait.kind, 'it waits')}: {wait.message}", advice=advice)
