"""An API server in memory, as far as the controller can tell. It passes the same contract tests as the real
one."""

import asyncio
import re
import uuid
from collections import defaultdict
from datetime import timedelta
from functools import cache
from itertools import count

import msgspec

from tally_controller.kube.api import PODS, WORKFLOWS, Change, Listing, Refused
from tests.simulation import clock

_REMOVE = "$deleteFromPrimitiveList/"
GRACE_SECONDS = 30


@cache
def _terms(selector):
    pattern = r"(!?)([\w./-]+)(?:(!?=)([\w.-]+)| in \(([^)]*)\))?"
    return [
        (absent, key, sign, {value} if sign else set(among.split(",")) if among else None)
        for absent, key, sign, value, among in re.findall(pattern, selector)
    ]


def selected(selection, body):
    if body is None or selection.namespace not in ("", body["metadata"].get("namespace")):
        return False
    labels = body["metadata"].get("labels", {})
    for absent, key, sign, values in _terms(selection.labels):
        holds = key in labels if values is None else labels.get(key) in values
        if holds == bool(absent or sign == "!="):
            return False
    return True


def merged(base, patch):
    result = dict(base)
    for key, value in patch.items():
        if key.startswith(_REMOVE):
            field = key.removeprefix(_REMOVE)
            result[field] = [each for each in result.get(field, ()) if each not in value]
        elif value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key) or {}, value) if isinstance(value, dict) else value
    return result


def _added(body, path, value):
    head, *rest = path
    if rest and head not in body:
        raise Refused(422, "the server rejected our request due to an error in our request")
    return {**body, head: _added(body[head], rest, value) if rest else value}


def whole_seconds(moment):
    return moment.replace(microsecond=0)


class MemoryCluster:
    """Stored bodies are never changed in place, so a watch can hold old ones."""

    def __init__(self, watch_seconds=30):
        self.objects = defaultdict(dict)
        self.version = 1
        self.on_change = lambda resource, old, new: None
        self.admit = lambda body: None
        self._history = defaultdict(list)
        self._oldest = 0
        self._uids = count(1)
        self._watch_seconds = watch_seconds
        self._changed = defaultdict(asyncio.Event)

    def find(self, resource, namespace, name):
        return self.objects[resource].get((namespace, name))

    def write(self, resource, old, new):
        """The one way in which anything changes. With `new` None, the object is removed."""
        self.version += 1
        key = (old or new)["metadata"].get("namespace", ""), (old or new)["metadata"]["name"]
        if new is None:
            del self.objects[resource][key]
        else:
            new = self.objects[resource][key] = merged(
                new, {"metadata": {"resourceVersion": str(self.version)}}
            )
        self._history[resource].append((self.version, old, new))
        self._changed.pop(resource, asyncio.Event()).set()
        self.on_change(resource, old, new)
        return new

    def update(self, resource, old, new):
        metadata = new["metadata"]
        if (
            metadata.get("deletionTimestamp")
            and not metadata["deletionGracePeriodSeconds"]
            and not metadata.get("finalizers")
        ):
            self.write(resource, old, None)
            return new
        return old if new == old else self.write(resource, old, new)

    def expire_cursors(self):
        """As when the API server restarts."""
        self.version += 1
        self._oldest = self.version
        self._history.clear()
        while self._changed:
            self._changed.popitem()[1].set()

    def lose_everything(self, *, keep_counting):
        """A new etcd may count from the start again. A watch from a version in its future then says
        nothing."""
        self.objects.clear()
        self.expire_cursors()
        if not keep_counting:
            self.version = self._oldest = 1

    def backup(self):
        return self.version, {resource: dict(each) for resource, each in self.objects.items()}

    def restore(self, backup, *, keep_counting):
        """`etcdutl snapshot restore`, with or without `--bump-revision`."""
        self.lose_everything(keep_counting=True)
        version, objects = backup
        self.objects.update({resource: dict(each) for resource, each in objects.items()})
        self.version = self._oldest = max(self.version, version) if keep_counting else version

    def insert(self, resource, namespace, body):
        self.admit(body)
        name = body["metadata"]["name"]
        if self.find(resource, namespace, name):
            raise Refused(409, f'{resource.plural} "{name}" already exists', reason="AlreadyExists")
        given = {
            "namespace": namespace,
            "uid": str(uuid.UUID(int=next(self._uids))),
            "creationTimestamp": whole_seconds(clock.now()),
        }
        return self.write(resource, None, merged(body, {"metadata": given}))

    def remove(self, resource, old, *, force=False):
        """A pod that a host is running gets its grace period, and any object waits for its finalizers."""
        at_work = (
            resource == PODS
            and old["spec"].get("nodeName")
            and old.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        )
        grace, metadata = GRACE_SECONDS if at_work and not force else 0, old["metadata"]
        asked = whole_seconds(clock.now())
        if "deletionTimestamp" in metadata:
            asked = metadata["deletionTimestamp"] - timedelta(seconds=metadata["deletionGracePeriodSeconds"])
            grace = min(grace, metadata["deletionGracePeriodSeconds"])
            if (
                grace < metadata["deletionGracePeriodSeconds"]
            ):  # a shorter grace period never ends in the past
                asked = whole_seconds(clock.now())
        marks = {"deletionTimestamp": asked + timedelta(seconds=grace), "deletionGracePeriodSeconds": grace}
        marks |= {} if "deletionTimestamp" in metadata else {"generation": 2}
        self.update(resource, old, merged(old, {"metadata": marks}))

    async def get(self, resource, namespace, name, kind):
        found = self.find(resource, namespace, name)
        return found and msgspec.convert(found, kind)

    async def create(self, resource, namespace, body, kind):
        return msgspec.convert(self.insert(resource, namespace, body), kind)

    async def patch(self, resource, namespace, name, patch, kind):
        new = old = self.find(resource, namespace, name)
        if old is None:
            return None
        for operation in patch if isinstance(patch, list) else ():
            path = [part.replace("~1", "/") for part in operation["path"].split("/")[1:]]
            new = _added(new, path, operation["value"])
        new = new if isinstance(patch, list) else merged(old, patch)
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise Refused(409, "the object has been modified", reason="Conflict")
        if new["metadata"]["uid"] != old["metadata"]["uid"]:
            raise Refused(422, "metadata.uid: field is immutable", reason="Invalid")
        return msgspec.convert(self.update(resource, old, new), kind)

    async def delete(self, resource, namespace, name, uid):
        found = self.find(resource, namespace, name)
        if found is not None and found["metadata"]["uid"] == uid:
            self.remove(resource, found)

    async def list(self, selection, kind, not_older_than=""):
        items = [
            msgspec.convert(each, kind)
            for each in self.objects[selection.resource].values()
            if selected(selection, each)
        ]
        return Listing(items, str(self.version))

    async def watch(self, selection, kind, position):
        position, ends = int(position), asyncio.get_running_loop().time() + self._watch_seconds
        while True:
            if position < self._oldest:
                raise Refused(410, "too old resource version", reason="Expired")
            changed = self._changed[selection.resource]
            history = self._history[selection.resource]
            for version, old, new in [each for each in history if each[0] > position]:
                position = version
                was, is_now = selected(selection, old), selected(selection, new)
                if is_now:
                    yield Change("MODIFIED" if was else "ADDED", msgspec.convert(new, kind))
                elif was:
                    yield Change(
                        "DELETED",
                        msgspec.convert(merged(old, {"metadata": {"resourceVersion": str(version)}}), kind),
                    )
            try:
                async with asyncio.timeout_at(ends):
                    await changed.wait()
            except TimeoutError:
                if not changed.is_set() and position <= self.version:
                    yield Change(
                        "BOOKMARK",
                        msgspec.convert({"metadata": {"resourceVersion": str(self.version)}}, kind),
                    )
                return

    def workflows(self):
        return list(self.objects[WORKFLOWS].values())

    def pods(self):
        return list(self.objects[PODS].values())
