"""Finished runs that are worth looking at, played on the real engine with no cluster."""

from datetime import UTC, datetime, timedelta

import yaml

from tally_ledger.commands import Mail, Retry
from tally_ledger.postgres.database import Database
from tally_schema.manifest import API_VERSION
from tests.support.databases import blocking, sql
from tests.support.history import Placed, Play, Writer

NIGHTLY = """
entrypoint: main
onExit: notify
arguments:
  parameters: [{name: day, value: "2026-03-01"}, {name: warehouse, value: eu-west}]
templates:
  - name: main
    dag:
      tasks:
        - {name: plan, template: plan}
        - {name: extract, template: extract, depends: plan, withSequence: {count: "240"},
           arguments: {parameters: [{name: shard, value: "{{item}}"}]}}
        - {name: dimensions, template: refresh, depends: plan}
        - {name: fetch-rates, template: fetch, depends: plan}
        - {name: join, template: spark, depends: extract && dimensions && fetch-rates,
           arguments: {parameters: [{name: day, value: "{{workflow.parameters.day}}"}]}}
        - {name: audit, template: sql, depends: fetch-rates}
        - {name: publish, template: sql, depends: join}
  - name: refresh
    steps:
      - - {name: snapshot, template: sql}
      - - {name: dedupe, template: sql}
  - name: plan
    container: {image: "etl/tools:4.2", command: [plan]}
    outputs: {parameters: [{name: shards, valueFrom: {path: /tmp/shards}}]}
  - name: extract
    inputs: {parameters: [{name: shard}]}
    container: {image: "etl/tools:4.2", command: [extract, "{{inputs.parameters.shard}}"]}
  - name: fetch
    retryStrategy: {limit: 3, backoff: {duration: "10"}}
    container: {image: "etl/tools:4.2", command: [fetch]}
  - name: spark
    retryStrategy: {limit: 1}
    inputs: {parameters: [{name: day}]}
    container:
      image: "etl/spark:3.5.1"
      command: [join]
      resources: {requests: {cpu: "4", memory: 16Gi}}
  - {name: sql, container: {image: "etl/sql:1.9", command: [run]}}
  - {name: notify, container: {image: "etl/tools:4.2", command: [notify]}}
"""

HOSTILE = '<img src=x onerror="alert(1)"></code><script>alert(2)</script>\u202e"\'&amp;'


def nightly(name, namespace, *, fails=True, day="2026-03-01", shards=24, **options):
    """Its critical path is plan, extract(7:7) and join. If it `fails`, join runs out of memory twice."""
    spec = yaml.safe_load(NIGHTLY)
    spec["arguments"]["parameters"][0]["value"] = day
    spec["templates"][0]["dag"]["tasks"][1]["withSequence"]["count"] = str(shards)

    def script(node, _):
        label, host = node.plan.display_name, f"worker-{node.seq % 7}"
        if label == "plan":
            return Placed(seconds=14, pending=3, host=host, parameters={"shards": str(shards)})
        if label.startswith("extract"):
            seconds = 150 if node.plan.index == 7 else 40 + node.plan.index * 7 % 50
            return Placed(seconds=seconds, pending=4 + node.plan.index % 3 * 6, host=host)
        if label.startswith("join"):
            ending = {"exit_code": 137, "reason": "OOMKilled"} if fails else {}
            return Placed(seconds=64, pending=22, host=host, **ending)
        return Placed(seconds=25, pending=4, host=host, exit_code=int(label == "fetch-rates(0)"))

    return _played(spec, script, name, namespace, **options)


def hostile(name, namespace):
    """Markup wherever a user can put text, and an output that is not UTF-8."""
    say = {
        "name": "say",
        "inputs": {"parameters": [{"name": "text"}]},
        "container": {"image": "busybox", "command": ["true"]},
        "outputs": {"parameters": [{"name": "said", "valueFrom": {"path": "/said"}}]},
    }
    arguments = {"parameters": [{"name": "text", "value": "{{item}}"}]}
    step = {"name": "say", "template": "say", "withItems": [HOSTILE, "plain"], "arguments": arguments}
    spec = {
        "entrypoint": "main",
        "arguments": {"parameters": [{"name": "text", "value": HOSTILE}]},
        "templates": [{"name": "main", "steps": [[step]]}, say],
    }

    def script(node, _):
        said = HOSTILE if node.plan.index == 0 else "nul \x00 and \udcff"
        return Placed(exit_code=int(node.plan.index == 0), reason=HOSTILE, parameters={"said": said})

    return _played(spec, script, name, namespace)


def retry(play):
    """This time every pod succeeds."""
    play.script = lambda *_: Placed(seconds=70, pending=5)
    play.now += timedelta(minutes=1)
    play.give(Mail(id=1, stream=play.uid, actor="login:on-call", command=Retry())).advance()


def cron(name, schedule):
    work = {"entrypoint": "main", "templates": [{"name": "main", "suspend": {"duration": "1"}}]}
    spec = {"schedules": [schedule], "workflowSpec": work}
    return {"apiVersion": API_VERSION, "kind": "CronWorkflow", "metadata": {"name": name}, "spec": spec}


def record(url, *plays):
    """Leaves every shard free, for a controller that starts later."""

    async def save():
        async with Database.open(url, size=1) as database:
            await Writer(database).save(*plays)

    blocking(save())
    sql(url, "DELETE FROM ledger.replicas")


def _played(spec, script, name, namespace, *, minutes_ago=30, labels=None):
    at = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=minutes_ago)
    return Play(spec, script, name=name, namespace=namespace, at=at, labels=labels).advance()
