"""Many workflows under one limit while replicas are killed, counted by what the API server's watch shows."""

import json
import random
import subprocess
from contextlib import contextmanager

from tests.support.manifests import simulated_step, spec
from tests.support.waiting import until


def on_semaphore(key, name="limits"):
    return {"semaphores": [{"configMapKeyRef": {"name": name, "key": key}}]}


class Pair:
    """Two replicas. One that is killed comes back at once, under its own name or a new one."""

    def __init__(self, installation):
        self.installation, self.kills = installation, 0
        self.settings = installation.folder / "settings.yaml"
        self.settings.write_text("{}")
        self._chance = random.Random()
        self._replicas = {name: self._start(name) for name in ("first", "second")}
        until(lambda: len(installation.shards_owned()) == 2, "both replicas to have shards")

    def _start(self, name):
        return self.installation.start(
            wait=False, replica_name=name, lease_seconds=10, request_seconds=5, settings_file=self.settings
        )

    def kill_one(self):
        name = self._chance.choice(list(self._replicas))
        self._replicas.pop(name).kill()
        name += self._chance.choice(["", "-again"])
        self._replicas[name] = self._start(name)
        self.kills += 1

    def configure(self, text):
        running = [each.ready() for each in self._replicas.values()]
        before = [len(each.lines("settings")) for each in running]
        self.settings.write_text(text)
        for replica, count in zip(running, before, strict=True):
            until(lambda r=replica, c=count: len(r.lines("settings")) > c, "the settings to be read")

    def run_crowd(self, prefix, count, kills, **fields):
        """Gives the most pods that were ever at work at once. All must succeed, each with one pod."""
        installation = self.installation
        ended = "SELECT phase FROM history.workflows WHERE starts_with(name, $1) AND finished_at IS NOT NULL"

        def wait_for(many):
            until(lambda: len(installation.sql(ended, prefix)) >= many, f"{many} to end", 240 + 5 * count)

        with self._watching() as changes:
            for index in range(count):
                installation.submit(spec(simulated_step("work", seconds=1), **fields), f"{prefix}-{index}")
            for many in sorted(self._chance.sample(range(1, count - 1), kills)):
                wait_for(many)
                self.kill_one()
            wait_for(count)
            until(lambda: len({name for _, name, over in changes(prefix) if over}) == count, "the watch")
        assert {row["phase"] for row in installation.sql(ended, prefix)} == {"Succeeded"}
        assert sum(kind == "ADDED" for kind, _, _ in changes(prefix)) == count
        working, most = set(), 0
        for kind, name, over in changes(prefix):
            (working.discard if over or kind == "DELETED" else working.add)(name)
            most = max(most, len(working))
        return most

    @contextmanager
    def _watching(self):
        installation, seen = self.installation, self.installation.folder / "pods.jsonl"
        path = f"/api/v1/namespaces/{installation.namespace}/pods"
        version = installation.sandbox.request("GET", path)["metadata"]["resourceVersion"]
        command = ["kubectl", "get", "--raw", f"{path}?watch=true&resourceVersion={version}"]

        def changes(prefix):
            """The kind of each, the pod's name, and whether its container has ended."""
            for change in map(json.loads, seen.read_text().split("\n")[:-1]):
                name, status = change["object"]["metadata"]["name"], change["object"]["status"]
                ended = any("terminated" in each["state"] for each in status.get("containerStatuses", ()))
                if name.startswith(prefix):
                    yield change["type"], name, ended

        with seen.open("w") as sink, subprocess.Popen(command, env=installation.env(), stdout=sink) as watch:
            try:
                yield changes
            finally:
                watch.kill()
