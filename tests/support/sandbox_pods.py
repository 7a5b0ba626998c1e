"""Plain pods in a sandbox's default namespace."""

import secrets

from tally_controller.sandbox.waiting import wait_until

PODS = "/api/v1/namespaces/default/pods"


def create_pod(sandbox, script=None, *, image="busybox", container=None, spec=None, **metadata):
    main = {"name": "main", "image": image, **(container or {})}
    if script:
        main["command"] = ["sh", "-c", script]
    pod = {
        "metadata": {"name": f"pod-{secrets.token_hex(4)}", **metadata},
        "spec": {"restartPolicy": "Never", "containers": [main], **(spec or {})},
    }
    return sandbox.request("POST", PODS, pod)["metadata"]["name"]


def get_pod(sandbox, name):
    return sandbox.request("GET", f"{PODS}/{name}")


def wait_for_phase(sandbox, name, *phases):
    wait_until(
        lambda: get_pod(sandbox, name)["status"]["phase"] in phases,
        f"{name} to be {phases}",
        lambda: f": {get_pod(sandbox, name)['status']}",
    )
    return get_pod(sandbox, name)


def output_of(sandbox, name):
    """The log of a pod that must succeed."""
    pod = wait_for_phase(sandbox, name, "Succeeded", "Failed")
    log = sandbox.request("GET", f"{PODS}/{name}/log")
    assert pod["status"]["phase"] == "Succeeded", log
    return log
