"""A throwaway cluster for the benchmarks that run real controllers."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tally_controller.sandbox.api import Sandbox
from tests.support.installation import Installation, grant_controller_role


@contextmanager
def installation():
    """On the real API server and Postgres, with a simulated node. No controller runs yet."""
    with (
        tempfile.TemporaryDirectory() as logs,
        Sandbox.up(Path(tempfile.mkdtemp()), node="simulated", controller=False, tied=True, audit=True) as up,
    ):
        site = Installation(up, grant_controller_role(up), Path(logs))
        try:
            yield site
        finally:
            for controller in site.controllers:
                controller.kill()
