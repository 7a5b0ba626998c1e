"""`python -m ... DIRECTORY`: gives each claim a folder, and each namespace the object store's Secret."""

import shutil
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tally_controller.sandbox import object_store
from tally_controller.sandbox.cluster import Cluster
from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.plan import Layout

STORAGE_CLASS = "standard"
STORAGE_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"

_NAME = "sandbox.tallyflow.dev/folders"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_VOLUMES = "/api/v1/persistentvolumes"
_ANY_NODE = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
_RETRY_SECONDS = 0.5


class Provisioner:
    def __init__(self, layout: Layout) -> None:
        self._plan = layout.read_plan()
        self._cluster = Cluster(layout, self._plan)
        self._folders = layout.private / "volumes"
        self._namespaces_served: set[str] = set()

    def run(self) -> None:
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage_class = {"metadata": {"name": STORAGE_CLASS, "annotations": default}, "provisioner": _NAME}
        self._cluster.ensure(STORAGE_CLASSES, storage_class)
        for duty in (("/api/v1/persistentvolumeclaims", self._provide), (_VOLUMES, self._reclaim)):
            threading.Thread(target=self._follow, args=duty, daemon=True).start()
        self._follow("/api/v1/namespaces", self._share_store)

    def _follow(self, collection: str, attend: Callable[[Any], None]) -> None:
        """Each new watch begins with all that exists, so whatever failed is tried again."""
        while True:
            try:
                for found in self._cluster.watch(collection):
                    try:
                        attend(found)
                    except (SandboxError, OSError) as error:  # A quota on one must not hold up the rest.
                        print(f"{collection}: {found['metadata']['name']}: {error}", flush=True)
            except SandboxError as error:
                print(error, flush=True)
            time.sleep(_RETRY_SECONDS)

    def _share_store(self, namespace: Any) -> None:
        name, uid = namespace["metadata"]["name"], namespace["metadata"]["uid"]
        if namespace["status"]["phase"] == "Active" and uid not in self._namespaces_served:
            self._cluster.ensure(f"/api/v1/namespaces/{name}/secrets", object_store.secret(self._plan))
            self._namespaces_served.add(uid)

    def _provide(self, claim: Any) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        # Kubernetes names the provisioner only once it has found no volume for the claim.
        asked = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") == _NAME
        if not asked or spec.get("volumeName") or spec.get("volumeMode") == "Block":
            return
        folder = self._folders / f"pvc-{metadata['uid']}"
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)
        volume = {
            "metadata": {"name": folder.name, "annotations": {_PROVISIONED_BY: _NAME}},
            "spec": {
                "storageClassName": spec["storageClassName"],
                "accessModes": spec["accessModes"],
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
                "persistentVolumeReclaimPolicy": "Delete",
                "local": {"path": str(folder)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [_ANY_NODE]}},
            },
        }
        self._cluster.ensure(_VOLUMES, volume)

    def _reclaim(self, volume: Any) -> None:
        metadata = volume["metadata"]
        if (
            metadata.get("annotations", {}).get(_PROVISIONED_BY) == _NAME
            and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
            and volume["status"].get("phase") == "Released"
            and not metadata.get("deletionTimestamp")
        ):
            shutil.rmtree(self._folders / metadata["name"], ignore_errors=True)
            self._cluster.request("DELETE", f"{_VOLUMES}/{metadata['name']}")


if __name__ == "__main__":
    Provisioner(Layout(Path(sys.argv[1]))).run()
