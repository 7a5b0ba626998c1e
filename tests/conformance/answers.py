"""What a system made of a manifest, reduced to what is compared, and how Argo's answers are kept."""

from datetime import datetime

import msgspec


class Node(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    name: str
    id: str
    display_name: str
    type: str
    phase: str
    template: str = ""
    boundary: str = ""
    children: list[str] = []
    message: str = ""
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    artifacts: dict[str, str] = {}
    """The key of each that it wrote or exported."""
    result: str | None = None
    exit_code: str | None = None
    seconds: int = 0
    """How long a pod took. It is never compared: a replay uses it to end pods in the same order."""


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    manifest: str
    """The digest of what was submitted."""
    uid: str
    phase: str
    message: str
    progress: str
    labels: dict[str, str]
    outputs: dict[str, str]
    pods: list[str]
    """The name of every pod that was created."""
    nodes: list[Node]


def answer_from(case, workflow, pods):
    """`workflow` is the object as `argo get -o json` or `tally get -o json` prints it."""
    status = workflow.get("status") or {}
    return Answer(
        manifest=case.digest,
        uid=workflow["metadata"]["uid"],
        phase=status.get("phase", ""),
        message=status.get("message", ""),
        progress=status.get("progress", ""),
        labels=workflow["metadata"].get("labels", {}),
        outputs=_parameters(status.get("outputs")),
        pods=sorted(_of_steps(pods, workflow)),
        nodes=sorted(map(_node, status.get("nodes", {}).values()), key=lambda node: node.name),
    )


def _of_steps(pods, workflow):
    """Each system has pods of its own design for http templates and for deleting artifacts."""
    nodes = (workflow.get("status") or {}).get("nodes", {}).values()
    requests = tuple(f"-{node['id'].rpartition('-')[2]}" for node in nodes if node["type"] == "HTTP")
    return [name for name in pods if not (name.endswith(("-agent", *requests)) or "-artgc-" in name)]


def _node(status):
    outputs = status.get("outputs") or {}
    return Node(
        name=status["name"],
        id=status["id"],
        display_name=status.get("displayName", ""),
        type=status["type"],
        phase=status.get("phase", ""),
        template=_template(status),
        boundary=status.get("boundaryID", ""),
        children=status.get("children", []),
        message=status.get("message", ""),
        inputs=_parameters(status.get("inputs")),
        outputs=_parameters(outputs),
        artifacts={
            each["name"]: each["s3"]["key"]
            for each in outputs.get("artifacts") or ()
            if "key" in each.get("s3", ())
        },
        result=outputs.get("result"),
        exit_code=outputs.get("exitCode"),
        seconds=_seconds(status) if status["type"] == "Pod" else 0,
    )


def _template(status):
    if not (reference := status.get("templateRef")):
        return status.get("templateName", "")
    scope = "cluster" if reference.get("clusterScope") else "namespaced"
    return f"{scope}/{reference['name']}/{reference['template']}"


def _parameters(holder):
    """Argo also lists an output that was declared and never written, with no value."""
    return {each["name"]: each["value"] for each in (holder or {}).get("parameters") or [] if "value" in each}


def _seconds(status):
    if not status.get("finishedAt"):
        return 0
    started, finished = (datetime.fromisoformat(status[field]) for field in ("startedAt", "finishedAt"))
    return max(0, int((finished - started).total_seconds()))


class Shelf:
    """Argo's answers: in one folder, or else each beside its manifest."""

    def __init__(self, folder=None):
        self._folder = folder

    def get(self, case):
        """None if there is no answer, or if the manifest has changed since."""
        path = self._path(case)
        answer = msgspec.json.decode(path.read_bytes(), type=Answer) if path.exists() else None
        return answer if answer and answer.manifest == case.digest else None

    def put(self, case, answer):
        """One line for each node, so that a change reads well in a diff."""
        head = msgspec.json.encode(msgspec.structs.replace(answer, nodes=[])).removesuffix(b"]}")
        nodes = b",\n".join(map(msgspec.json.encode, answer.nodes))
        self._path(case).parent.mkdir(parents=True, exist_ok=True)
        self._path(case).write_bytes(b"%s\n%s\n]}\n" % (head, nodes))

    def _path(self, case):
        return (self._folder or case.path.parent) / f"{case.name}.argo.json"
