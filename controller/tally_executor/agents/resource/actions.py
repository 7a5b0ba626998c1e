"""The six actions. Each gives the object as the server then has it, or None if there is none."""

import math
import time
from contextlib import suppress
from typing import Any

from tally_controller.lang import durations
from tally_executor.agents.orders import AgentError
from tally_executor.agents.resource.api import Api, ApiError
from tally_executor.agents.resource.discovery import segment
from tally_executor.agents.resource.flags import PATCH_TYPES, Flags
from tally_executor.agents.resource.targets import Target

_VALIDATION = {"warn": "Warn", "ignore": "Ignore", "false": "Ignore"}
_PROPAGATION = {"foreground": "Foreground", "orphan": "Orphan", "false": "Orphan"}
# Under this name the server also keeps up the annotation that a plain `kubectl apply` compares with.
_APPLIER = "kubectl"


class Actions:
    def __init__(self, api: Api, flags: Flags, merge_strategy: str) -> None:
        self._api, self._flags = api, flags
        self._patch_type = PATCH_TYPES[merge_strategy or "strategic"]
        self.dry_run = flags["--dry-run"] == "server"
        self._writing = {"dryRun": "All" * self.dry_run, "fieldManager": flags["--field-manager"]}
        self._sending = self._writing | {"fieldValidation": _VALIDATION.get(flags["--validate"], "Strict")}

    def get(self, target: Target) -> Any:
        if self._flags.on("--ignore-not-found") or self._flags.selects:
            return self._api.find(self._path(target))
        return self._api.request("GET", self._path(target))

    def create(self, target: Target) -> Any:
        return self._api.request("POST", target.collection, self._sending, target.body)

    def apply(self, target: Target) -> Any:
        """On the server. Unless --server-side is given it overrules other managers, as kubectl's own does."""
        force = self._flags.on("--force-conflicts") or not self._flags.on("--server-side")
        query = self._sending | {
            "force": "true" * force,
            "fieldManager": self._flags["--field-manager"] or _APPLIER,
        }
        try:
            return self._api.request("PATCH", target.path, query, target.body, "application/apply-patch+yaml")
        except ApiError as error:
            # kubectl needs no right to patch an object that does not exist yet.
            if (
                error.status == 403
                and not self._flags.on("--server-side")
                and not self._api.find(target.path)
            ):
                return self.create(target)
            raise

    def replace(self, target: Target) -> Any:
        metadata = target.body["metadata"]
        if not metadata.get("resourceVersion"):  # Custom resources refuse an update without one.
            current = self._api.request("GET", target.path)["metadata"]
            metadata = metadata | {"resourceVersion": current["resourceVersion"]}
        return self._api.request(
            "PUT", self._path(target), self._sending, target.body | {"metadata": metadata}
        )

    def patch(self, target: Target) -> Any:
        try:
            return self._api.request(
                "PATCH", self._path(target), self._writing, target.body, self._patch_type
            )
        except ApiError as error:
            if error.status == 415:
                raise AgentError(
                    f"a {target.type.kind} takes no strategic patch: set mergeStrategy: merge"
                ) from None
            raise

    def delete(self, target: Target) -> Any:
        options: dict[str, Any] = {
            "propagationPolicy": _PROPAGATION.get(self._flags["--cascade"], "Background")
        }
        if (seconds := self._grace_period()) >= 0:
            options["gracePeriodSeconds"] = seconds
        if self.dry_run:
            options["dryRun"] = ["All"]
        try:
            return self._api.request("DELETE", target.path, body=options)
        except ApiError as error:
            if error.status != 404 or self._flags["--ignore-not-found"] == "false":
                raise
            return None

    def await_removal(self, deleted: list[tuple[Target, Any]]) -> None:
        if self.dry_run or self._flags["--wait"] == "false":
            return
        seconds = durations.parse_nanoseconds(self._flags["--timeout"] or "0s") / 1e9
        deadline = time.monotonic() + (seconds or math.inf)
        for target, answer in deleted:
            if answer.get("kind") == "Status":  # The server sends the object only if it may linger.
                continue
            with suppress(ApiError):  # The right to delete is enough, as it is for kubectl.
                for found in self._api.poll(target.path):
                    if found is None or found["metadata"]["uid"] != answer["metadata"]["uid"]:
                        break
                    if time.monotonic() > deadline:
                        raise AgentError(f"{target} is still there after {self._flags['--timeout']}")

    def _grace_period(self) -> int:
        """Only --force lets Kubernetes forget a pod that may still be running."""
        seconds = 1 if self._flags.on("--now") else int(self._flags["--grace-period"] or -1)
        if self._flags.on("--force"):
            return max(seconds, 0)
        return seconds or 1

    def _path(self, target: Target) -> str:
        part = self._flags["--subresource"]
        return f"{target.path}/{segment(part)}" if part else target.path
