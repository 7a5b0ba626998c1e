"""Finished workflows in the form in which Argo leaves them."""

import uuid

CREATED = "2025-03-04T05:06:00Z"


def at(second):
    return f"2025-03-04T05:06:{second:02}Z"


def node(id, name, type, start, end, *, boundary="", children=(), phase="Succeeded", **fields):
    times = {"startedAt": at(start), "finishedAt": None if end is None else at(end)}
    links = {"boundaryID": boundary, "children": list(children)}
    shown = name.rpartition(".")[2]
    return {"id": id, "name": name, "displayName": shown, "type": type, "phase": phase, **times, **fields} | {
        key: value for key, value in links.items() if value
    }


def finished(name="old", nodes=None, *, namespace="team", spec=None, metadata=None, **status):
    """By default, one pod."""
    if nodes is None:
        nodes = [node(name, name, "Pod", 1, 9, templateName="main", outputs={"exitCode": "0"})]
    identity = {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), "creationTimestamp": CREATED}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": identity | (metadata or {}),
        "spec": spec or {"entrypoint": "main"},
        "status": {
            "phase": "Succeeded",
            "startedAt": at(1),
            "finishedAt": at(50),
            "nodes": {each["id"]: each for each in nodes},
            **status,
        },
    }


def unusual_dag(name="old", **options):
    """A container set, then an HTTP task, then a plugin that never finished. We run none of these."""
    nodes = [
        node(name, name, "DAG", 1, 30, children=["pod"], templateName="main", outboundNodes=["plugin"]),
        node("pod", f"{name}.build", "Pod", 2, 9, boundary=name, children=["fetch"], templateName="set"),
        node("fetch", f"{name}.build.fetch", "Container", 2, 4, boundary="pod", children=["make"]),
        node("make", f"{name}.build.make", "Container", 2, 9, boundary="pod", children=["http"]),
        node("http", f"{name}.onExit", "HTTP", 10, 11, boundary=name, children=["plugin"]),
        node("plugin", f"{name}.tell", "Plugin", 12, None, boundary=name, phase="Running"),
    ]
    return finished(name, nodes, **options)
