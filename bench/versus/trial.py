"""One contender's turn at one row, in a namespace of its own."""

import asyncio
import os
import secrets
import signal
import subprocess
import time
from collections import Counter
from contextlib import aclosing, contextmanager

from bench.versus import gauges
from bench.versus.api import AT_ONCE
from bench.versus.work import Work
from tally_controller.engine.names import COMPLETED, PHASE
from tally_controller.sandbox.errors import last_lines
from tally_controller.sandbox.linux import die_with_parent
from tests.support.installation import API
from tests.support.waiting import until

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


class NoResult(Exception):
    """The contender did not do the work."""


class Trial:
    def __init__(self, sandbox, api, contender, tasks, cleanup):
        self.sandbox, self.api, self.contender = sandbox, api, contender
        self.tasks, self.cleanup = tasks, cleanup
        self.namespace = f"{contender.name}-{secrets.token_hex(3)}"
        self.core = f"/api/v1/namespaces/{self.namespace}"
        self.argoproj = f"{API}/namespaces/{self.namespace}"
        self.pods, self.workflows = f"{self.core}/pods", f"{self.argoproj}/workflows"
        self.processes = []
        self.details = {}
        """What explains the figures. It is kept with them."""
        self._kubeconfigs = {}
        self._submit = None
        sandbox.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        until(lambda: sandbox.request("GET", f"{self.core}/serviceaccounts")["items"], "a service account")
        cleanup.callback(self.kill)

    async def begin(self, **settings):
        """Starts the contender, with settings that both controllers know, and sees it end a workflow."""
        self._submit = await self.contender.install(self, settings)
        self.contender.start(self)
        await self.run([Work("warm-up", length=0)])

    def grant(self, account, role="cluster-admin"):
        binding = {
            "metadata": {"name": f"{self.namespace}-{account}"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": self.namespace}],
        }
        self.sandbox.request("POST", f"{_RBAC}/clusterrolebindings", binding)

    def kubeconfig(self, account):
        if account not in self._kubeconfigs:
            self.sandbox.request("POST", f"{self.core}/serviceaccounts", {"metadata": {"name": account}})
            self.grant(account)
            self._kubeconfigs[account] = self.sandbox.kubeconfig_for(self.namespace, account)
        return self._kubeconfigs[account]

    @property
    def log(self):
        return self.sandbox.log(self.namespace)

    def spawn(self, argv, env):
        """A controller inherits nothing, so it has no proxy and no address to send telemetry to."""
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self.sandbox.enter(argv),
                env=env | {"PATH": os.environ["PATH"]},
                stdout=log,
                stderr=log,
                preexec_fn=lambda: die_with_parent(signal.SIGKILL),  # noqa: PLW1509
            )
        self.processes.append(process)

    def stop_last(self):
        process = self.processes.pop()
        process.terminate()
        process.wait()

    def kill(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()

    async def keep_watch(self):
        while all(process.poll() is None for process in self.processes):
            await asyncio.sleep(1)
        raise NoResult(f"its controller ended:{last_lines(self.log)}")

    async def submit(self, works):
        waiting = iter(works)

        async def submitter():
            for work in waiting:
                await self._submit(work)

        await asyncio.gather(*(submitter() for _ in range(AT_ONCE)))

    async def run(self, works):
        """Submits them all at once, and returns when all have succeeded."""
        left = {work.name for work in works}
        submitting = self.tasks.create_task(self.submit(works))
        async with aclosing(self.api.watch(self.workflows, f"{COMPLETED}=true")) as ended:
            async for workflow in ended:
                if (phase := workflow.metadata.labels[PHASE]) != "Succeeded":
                    found = self.sandbox.request("GET", f"{self.workflows}/{workflow.metadata.name}")
                    raise NoResult(f"a workflow ended in {phase}: {found['status'].get('message')}")
                left.discard(workflow.metadata.name)
                if not left:
                    return await submitting

    async def sees(self, count, path, selector=""):
        """Returns the names of that many objects, once they match."""
        names = set()
        async with aclosing(self.api.watch(path, selector)) as found:
            async for each in found:
                names.add(each.metadata.name)
                if len(names) == count:
                    return names

    async def settled(self, read, seconds=3, slack=0):
        """The reading, once it has stood still: a controller tidies up after a workflow has ended."""
        before, now = None, read()
        while before is None or now - before > slack:
            await asyncio.sleep(seconds)
            before, now = now, read()
        return now

    @contextmanager
    def timed(self):
        """Fills in seconds of `wall` time, and of CPU by component."""

        def read():
            controllers = sum(gauges.cpu_seconds(process.pid) for process in self.processes)
            ours = gauges.cpu_by_component(self.sandbox)
            return {**ours, "controller": controllers, "machine": gauges.machine_cpu_seconds()}

        spent, before, began = Counter(), read(), time.monotonic()
        yield spent
        spent["wall"] = time.monotonic() - began
        spent.update({name: value - before.get(name, 0) for name, value in read().items()})
        self.details["seconds"] = {name: round(value, 2) for name, value in spent.items()}
