"""`python -m ... INSTANCE_ID TARGET`: a throwaway Postgres and a temporary controller on a user's cluster.

It writes one line of JSON once it has a database or an error, and serves until its input closes. Then it
removes its workflows and their pods, whose finalizers nobody else would ever take off. The instance id keeps
it from all other workflows, and other controllers from its own.
"""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from tally_controller.cli.session import Target
from tally_controller.cli.terminal import say
from tally_controller.engine.names import INSTANCE
from tally_controller.engine.observed import Heading
from tally_controller.engine.podspec import POD_FINALIZER
from tally_controller.kube.api import PODS, WORKFLOWS, Refused, Resource, Selection
from tally_controller.kube.client import Client
from tally_controller.kube.preflight import require_crd, require_permissions
from tally_controller.runtime.options import Options
from tally_controller.runtime.process import serve
from tally_controller.runtime.settings_file import read_settings
from tally_controller.sandbox.postgres import Postgres
from tally_controller.telemetry.logs import configure_logs
from tally_schema.crds import manifests
from tally_schema.errors import BadInput, TallyError
from tally_schema.migrations.upgrade import upgrade
from tally_schema.reading import read_value
from tally_schema.writing import to_yaml

_CRDS = Resource("customresourcedefinitions", "apiextensions.k8s.io")
_CRD_SECONDS = 30
_CLEARING_PASSES = 5


async def _prepare(target: Target, namespace: str) -> None:
    async with target.cluster() as cluster:
        if not await _has_crd(cluster):
            say("Installing the Workflow CRDs, which the cluster lacks. They will stay.")
            await _install_crds(cluster)
        await require_permissions(cluster, namespace)


async def _has_crd(cluster: Client) -> bool:
    try:
        await cluster.request("GET", f"/apis/{WORKFLOWS.group}/{WORKFLOWS.version}", msgspec.Raw)
        await cluster.list(Selection(WORKFLOWS, cluster.namespace, f"{INSTANCE}=none"), Heading)
    except Refused as refused:
        if refused.status == 401:
            raise TallyError(f"The cluster refused us ({refused}): check the credentials.") from None
        return refused.status != 404
    return True


async def _install_crds(cluster: Client) -> None:
    for crd in manifests():
        try:
            await cluster.create(_CRDS, "", crd, msgspec.Raw)
        except Refused as refused:
            if refused.status != 409:
                raise TallyError(f"Cannot install the CRDs ({refused}): ask an administrator.") from None
    for _ in range(_CRD_SECONDS * 5):
        if await _has_crd(cluster):
            break
        await asyncio.sleep(0.2)
    await require_crd(cluster)


def _write_settings(path: Path, instance_id: str) -> None:
    """The user's own, if there are any, under our instance id."""
    settings: object = {}
    if own := os.environ.get("TALLY_SETTINGS_FILE"):
        read_settings(own)
        if os.path.isdir(own):
            raise BadInput("TALLY_SETTINGS_FILE must be a file here, not a folder.")
        settings = read_value(Path(own).read_text(encoding="utf-8-sig")) or {}
    assert isinstance(settings, dict)
    path.write_text(to_yaml(settings | {"instanceID": instance_id}))


async def _serve(target: Target, options: Options, url: str, instance_id: str) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def owner_gone() -> None:
        loop.remove_reader(sys.stdin)
        stop.set()

    loop.add_reader(sys.stdin, owner_gone)
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    try:
        await serve(options, url, target.context, stop)
    except TallyError as error:
        say(f"The temporary controller stopped: {error}")
        await stop.wait()  # or the owner might submit after we have cleared up
    finally:
        await _clear(target, options.namespace, f"{INSTANCE}={instance_id}")


async def _clear(target: Target, namespace: str, ours: str) -> None:
    async with target.cluster() as cluster:
        for workflow in (await cluster.list(Selection(WORKFLOWS, namespace, ours), Heading)).items:
            await cluster.delete(WORKFLOWS, namespace, workflow.metadata.name, workflow.metadata.uid)
        # More than once, for a create that was in flight when the controller stopped.
        for _ in range(_CLEARING_PASSES):
            pods = [
                pod.metadata for pod in (await cluster.list(Selection(PODS, namespace, ours), Heading)).items
            ]
            left = [pod for pod in pods if POD_FINALIZER in pod.finalizers or not pod.deletion_timestamp]
            if not left:
                return
            for pod in left:
                if POD_FINALIZER in pod.finalizers:
                    release = {"metadata": {"$deleteFromPrimitiveList/finalizers": [POD_FINALIZER]}}
                    await cluster.patch(PODS, namespace, pod.name, release, Heading)
                await cluster.delete(PODS, namespace, pod.name, pod.uid)


def _reply(**fields: object) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(fields).encode() + b"\n")


def _main(instance_id: str, target: Target) -> None:
    namespace = target.resolve_namespace()
    if target.kubeconfig:
        os.environ["KUBECONFIG"] = target.kubeconfig
    configure_logs("error", "text")
    serving = False
    try:
        with TemporaryDirectory(prefix="tallyflow-run-") as folder:
            settings, url_file = Path(folder, "settings.yaml"), Path(folder, "database-url")
            _write_settings(settings, instance_id)
            asyncio.run(_prepare(target, namespace))
            with Postgres(say) as postgres:
                asyncio.run(upgrade(postgres.url))
                url_file.write_text(postgres.url)
                _reply(url=postgres.url, url_file=str(url_file))
                serving = True
                options = Options(namespace=namespace, settings_file=str(settings), health_address="")
                asyncio.run(_serve(target, options, postgres.url, instance_id))
    except TallyError as error:
        if serving:
            say(f"tally: {error} Anything left has the label {INSTANCE}={instance_id}.")
        else:
            _reply(error=str(error), bad_input=isinstance(error, BadInput))


if __name__ == "__main__":
    _main(sys.argv[1], Target(**json.loads(sys.argv[2])))
