import http.client
import time
from collections.abc import Callable
from contextlib import closing

from tally_controller.sandbox.errors import SandboxError

PATIENCE_SECONDS = 180


def wait_until(ready: Callable[[], object], what: str, explain: Callable[[], str] = str) -> None:
    """Polls until `ready` holds. It may raise to give up early."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = 0.02
    while not ready():
        if time.monotonic() > deadline:
            raise SandboxError(f"gave up waiting for {what} after {PATIENCE_SECONDS} s{explain()}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)


def answers_ok(port: int, path: str) -> bool:
    """Whether a health probe on the machine's loopback succeeds."""
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as health:
            health.request("GET", path)
            return health.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
