"""The CRDs, the controller's permissions, and the settings."""

from tally_controller.diagnosis.finding import Finding, Verdict
from tally_controller.engine.observed import Heading
from tally_controller.kube import preflight
from tally_controller.kube.api import (
    CLUSTER_WORKFLOW_TEMPLATES,
    CONFIG_MAPS,
    WORKFLOW_TEMPLATES,
    WORKFLOWS,
    Refused,
)
from tally_controller.kube.client import Client
from tally_schema.errors import TallyError
from tally_schema.settings import Settings, load_settings, with_executor_image


class _ConfigMap(Heading, frozen=True, kw_only=True):
    data: dict[str, str] = {}


async def check_crds(client: Client) -> Finding:
    """Raises `TallyError` if the cluster cannot be asked."""
    served = await preflight.served_resources(client)
    wanted = (WORKFLOWS, WORKFLOW_TEMPLATES, CLUSTER_WORKFLOW_TEMPLATES)
    missing = [each for each in wanted if each.plural not in served]
    if not missing:
        return Finding("CRDs", Verdict.OK, ", ".join(each.plural for each in wanted) + ".")
    # An installation for one namespace may do without the cluster-wide kind.
    verdict = Verdict.WARN if missing == [CLUSTER_WORKFLOW_TEMPLATES] else Verdict.FAIL
    message = f"The cluster lacks {', '.join(map(str, missing))}: install the CRDs from deploy/, or Argo's."
    return Finding("CRDs", verdict, message)


async def check_permissions(client: Client, namespace: str, account: tuple[str, str] | None) -> Finding:
    """Of the service account with this namespace and name, or else of the caller."""
    who = f"Service account {'/'.join(account)}" if account else "The caller"
    where = f"in namespace {namespace}" if namespace else "in all namespaces"
    try:
        missing = await preflight.missing_permissions(client, namespace, account)
    except Refused as refused:
        message = f"Cannot ask ({refused}): run this in the controller's pod, or as an administrator."
        return Finding("permissions", Verdict.FAIL, message)
    if missing:
        message = (
            f"{who} may not {', '.join(missing)} {where}: bind the controller's role from deploy/ to it."
        )
        return Finding("permissions", Verdict.FAIL, message)
    return Finding("permissions", Verdict.OK, f"{who} may do all that a controller needs {where}.")


async def settings_in_config_map(client: Client, namespace: str, name: str) -> Settings:
    found = await client.get(CONFIG_MAPS, namespace, name, _ConfigMap)
    if found is None:
        raise TallyError(f"There is no ConfigMap {namespace}/{name}")
    image = found.metadata.annotations.get("tallyflow.dev/executor-image", "")
    return with_executor_image(load_settings(found.data), image)
