"""`tally doctor`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tally_controller.cli.escaping import safe
from tally_controller.cli.session import Target
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from tally_controller.diagnosis.finding import Finding
    from tally_controller.kube.client import Client
    from tally_schema.settings import Settings

_QUALIFIED = re.compile(r"([a-z0-9][a-z0-9-]*)[/:]([a-z0-9][a-z0-9.-]*)")


@dataclass(frozen=True)
class _Request:
    target: Target
    namespace: str
    """That which the controller serves. Empty for all."""
    account: tuple[str, str] | None
    config_map: tuple[str, str] | None
    pod_seconds: float | None


def doctor(
    *,
    namespace: Annotated[str | None, Parameter(name=["--namespace", "-n"])] = None,
    context: str | None = None,
    kubeconfig: str | None = None,
    service_account: str | None = None,
    configmap: str | None = None,
    pod: bool = True,
    timeout: float = 60,
) -> None:
    """Check an installation, and say how to mend what is wrong. Exits 1 if a check fails.

    It reads the TALLY_* and OTEL_* variables as a controller does, so it is best run in the controller's pod.

    Parameters
    ----------
    namespace
        The namespace that the controller serves. By default TALLY_NAMESPACE, or else all.
    context
        The kubeconfig context to use.
    kubeconfig
        The kubeconfig file to use, in place of KUBECONFIG.
    service_account
        NAMESPACE/NAME of the account whose permissions to check, in place of the caller's.
    configmap
        NAMESPACE/NAME of the ConfigMap with the settings, in place of TALLY_SETTINGS_FILE.
    pod
        Try the executor's image in a short-lived pod.
    timeout
        Seconds to wait for that pod.
    """
    import asyncio

    from tally_controller.diagnosis.finding import Verdict

    if not 1 <= timeout <= 3600:
        raise BadInput("--timeout must be from 1 to 3600 seconds.")
    target = Target(namespace=namespace, context=context, kubeconfig=kubeconfig)
    served = os.environ.get("TALLY_NAMESPACE", "").strip()
    request = _Request(
        target,
        served if target.namespace is None else target.resolve_namespace(),
        _qualified("--service-account", service_account),
        _qualified("--configmap", configmap),
        timeout if pod else None,
    )

    async def healthy() -> bool:
        verdicts = set()
        async for finding in _findings(request):
            print(f"{finding.verdict:<4}  {finding.check:<11}  {safe(finding.message)}", flush=True)
            verdicts.add(finding.verdict)
        return Verdict.FAIL not in verdicts

    if not asyncio.run(healthy()):
        sys.exit(1)


def _qualified(flag: str, value: str | None) -> tuple[str, str] | None:
    if value is None:
        return None
    if match := _QUALIFIED.fullmatch(value):
        return match[1], match[2]
    raise BadInput(f"{flag} takes NAMESPACE/NAME, not {value!r}.")


async def _findings(request: _Request) -> AsyncIterator[Finding]:
    import asyncio

    from tally_controller.diagnosis.cluster import check_crds, check_permissions
    from tally_controller.diagnosis.collector import check_collector
    from tally_controller.diagnosis.finding import Finding, Verdict, skipped
    from tally_controller.diagnosis.ledger import check_ledger

    async with AsyncExitStack() as stack:
        client: Client | None
        try:
            client = await stack.enter_async_context(request.target.cluster())
            found = [
                await check_crds(client),
                await check_permissions(client, request.namespace, request.account),
            ]
        except TallyError as error:
            client = None
            remedy = "" if str(error).endswith(".") else ": check KUBECONFIG and --context."
            found = [Finding("cluster", Verdict.FAIL, f"{error}{remedy}")]
            found += skipped("Needs the cluster.", "CRDs", "permissions")
        for finding in found:
            yield finding
        for finding in await check_ledger(os.environ):
            yield finding
        settings, finding = await _settings(request, client)
        yield finding
        yield await _executor(request, client, settings)
    yield await asyncio.to_thread(check_collector)


async def _settings(request: _Request, client: Client | None) -> tuple[Settings | None, Finding]:
    from tally_controller.diagnosis.cluster import settings_in_config_map
    from tally_controller.diagnosis.finding import Finding, Verdict
    from tally_controller.runtime.options import read_options
    from tally_controller.runtime.settings_file import read_settings
    from tally_schema.settings import with_executor_image

    try:
        source = read_options(os.environ).settings_file
    except BadInput as error:
        return None, Finding("settings", Verdict.FAIL, f"{error} Correct the variable.")
    try:
        if request.config_map is None:
            settings = with_executor_image(read_settings(source), os.environ.get("TALLY_EXECUTOR_IMAGE", ""))
        elif client is None:
            return None, Finding("settings", Verdict.SKIP, "Needs the cluster.")
        else:
            source = f"ConfigMap {'/'.join(request.config_map)}"
            settings = await settings_in_config_map(client, *request.config_map)
    except TallyError as error:
        cause = str(error).removeprefix("settings: ").rstrip(".")
        message = f"{cause}. Correct {source}: until then no controller starts, or takes up the edit."
        return None, Finding("settings", Verdict.FAIL, message)
    message = f"Read from {source}." if source else "The defaults. --configmap names the controller's own."
    return settings, Finding("settings", Verdict.OK, message)


async def _executor(request: _Request, client: Client | None, settings: Settings | None) -> Finding:
    from tally_controller.diagnosis.executor import check_executor
    from tally_controller.diagnosis.finding import Finding, Verdict

    if request.pod_seconds is None:
        return Finding("executor", Verdict.SKIP, "Not tried, because of --no-pod.")
    if client is None or settings is None:
        return Finding("executor", Verdict.SKIP, "Needs the cluster and the settings.")
    try:
        return await check_executor(
            client, request.namespace or client.namespace, settings, request.pod_seconds
        )
    except TallyError as error:
        return Finding("executor", Verdict.FAIL, f"{error}: check the caller's access to pods.")
