"""The pod that deletes artifacts, with the workflow's credentials and from the workflow's namespace."""

from tally_controller.engine.podspec.build import POD_FINALIZER
from tally_controller.engine.podspec.limits import sendable
from tally_controller.engine.podspec.own_containers import own_container, secrets_volume, transfer_command
from tally_controller.engine.podspec.patches import patched
from tally_controller.engine.podspec.plan import MAIN, Document
from tally_schema.manifest import WorkflowSpec
from tally_schema.settings import Settings

_DEADLINE_SECONDS = 3600


def removal_pod(
    *,
    name: str,
    namespace: str,
    labels: dict[str, str],
    annotations: dict[str, str],
    locations: list[Document],
    service_account: str = "",
    patch: str = "",
    spec: WorkflowSpec,
    settings: Settings,
) -> Document:
    """Its one container, `main`, exits 0 once every key is gone. It has no owner, as it may outlive the
    workflow. Raises `PodSpecError` if the patch is bad, or the locations do not fit in one pod.

    A location is one object, unless it has `folder: true`."""
    inherited = {
        "serviceAccountName": service_account or spec.service_account_name,
        "imagePullSecrets": spec.image_pull_secrets,
    }
    volumes, mounts = secrets_volume(locations)
    main = own_container(MAIN, transfer_command("remove", locations), {}, settings, python=True)
    pod_spec = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _DEADLINE_SECONDS,
        "containers": [main | {"volumeMounts": mounts}],
        "volumes": volumes,
        **{field: value for field, value in inherited.items() if value},
    }
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": labels,
        "annotations": annotations,
        "finalizers": [POD_FINALIZER],
    }
    pod_spec = patched(pod_spec, patch, "artifactGC", {})
    return sendable({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec})
