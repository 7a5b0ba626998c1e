"""Runs that use retries, queues, artifacts and the other kinds of node, with times that are known."""

import base64
import gzip
import hashlib
from datetime import timedelta

from tally_ledger.commands import Grant, Retry
from tally_ledger.model import FactKind, Outputs
from tally_ledger.recollections import Result, to_text
from tally_schema.settings import Settings
from tests.support.history import Play
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import EPOCH, Outcome

STORE = Settings(artifact_repository={"s3": {"endpoint": "store:9000", "bucket": "data"}})


def at(seconds):
    return EPOCH + timedelta(seconds=seconds)


def mutex(name):
    return {"mutexes": [{"name": name}]}


def writing(name, key, **fields):
    return shell(name, outputs={"artifacts": [{"name": "out", "path": "/out", "s3": {"key": key}, **fields}]})


def reading(name, **locations):
    artifacts = [{"name": each, "path": f"/{each}", **location} for each, location in locations.items()]
    return shell(name) | {"inputs": {"artifacts": artifacts}}


class Thorough(Play):
    """Its pods show each member of a container set, and report that they read each of their inputs."""

    def grant_after(self, seconds):
        [claim] = self.advance(seconds).claims("waiting")
        self.send(Grant(holder=claim.holder, ticket=claim.ticket))
        return self

    def seen(self, node, status, **metadata):
        if members := [self.state.nodes[each].plan.call for each in self.state.members(node)]:
            status["containerStatuses"] = [
                status["containerStatuses"][0] | {"name": each} for each in members
            ]
        for container in status.get("containerStatuses", []):
            if (end := container["state"].get("terminated")) and end["message"]:
                frames = gzip.decompress(base64.b64decode(end["message"].partition("\n")[2]))
                for name in self.state.nodes[node].plan.artifacts:
                    frames += f"loaded 66 {name}\n3 {'0' * 64}".encode()
                body = base64.b64encode(gzip.compress(frames))
                heading = f"tallyflow-report/1 {len(body)} {hashlib.sha256(body).hexdigest()}"
                end["message"] = f"{heading}\n{body.decode()}"
        return super().seen(node, status, **metadata)


def awaiting_retry(**options):
    """Run 1 queues until 5 s. `fetch` runs until 15, and `test` waits for a lock until 18 and fails at 28.

    A retry comes at 100, and queues.
    """
    tasks = call("fetch"), call("test", "locked", depends="fetch"), call("ship", depends="test")
    workflow = spec(
        dag(*tasks),
        shell("work"),
        shell("locked", synchronization=mutex("step")),
        synchronization=mutex("all"),
    )

    def script(node, _):
        return Outcome(int(node.run == 1 and node.plan.call == "test"), seconds=10)

    play = Thorough(workflow, script, **options).grant_after(5).grant_after(13)
    assert play.advance(82).send(Retry()) == ""
    return play


def retried(**options):
    """Run 2 queues until 107 s. `test` waits until 109 and ends at 119, and `ship` at 129."""
    return awaiting_retry(**options).grant_after(7).grant_after(2).advance()


def assorted(**options):
    """A daemon and a memo hit at 0 s, a container set until 10, a request until 20, and a writer until 30.

    Its artifact is deleted by 40.
    """
    containers = [
        {"name": "first", "image": "busybox", "command": ["true"]},
        {"name": "main", "image": "busybox", "command": ["true"], "dependencies": ["first"]},
    ]
    workflow = spec(
        steps(*(call(name, name) for name in ("db", "cached", "set", "ask", "write"))),
        shell("db", daemon=True),
        shell("cached", memoize={"key": "k", "cache": {"configMap": {"name": "results"}}}),
        {"name": "set", "containerSet": {"containers": containers}},
        {"name": "ask", "http": {"url": "http://localhost/"}},
        writing("write", "scratch.tgz", artifactGC={"strategy": "OnWorkflowCompletion"}),
    )

    def script(node, _):
        return Outcome(seconds=None) if node.plan.call == "db" else Outcome(seconds=10, saved=("out",))

    play = Thorough(workflow, script, settings=STORE, **options)
    play.recollections[FactKind.MEMO, "results"] = to_text(Result(play.now, "earlier", Outputs(exit_code=0)))
    return play
