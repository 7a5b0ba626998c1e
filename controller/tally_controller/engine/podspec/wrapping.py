"""Puts the wrapper in the place of one container's command."""

from urllib.parse import quote

from tally_controller.engine.podspec.limits import too_long
from tally_controller.engine.podspec.plan import MAIN, Document, PodPlan, PodSpecError, literal
from tally_controller.engine.podspec.transfers import VOLUME
from tally_executor.artifacts.contract import FOLDER

MOUNT = {"name": VOLUME, "mountPath": FOLDER}


def output_paths(plan: PodPlan) -> dict[str, str]:
    return {
        parameter.name: parameter.value_from.path
        for parameter in plan.template.outputs.parameters
        if parameter.value_from and parameter.value_from.path
    }


def wrapped(container: Document, spec: Document, plan: PodPlan) -> tuple[Document, dict[str, str]]:
    """Also gives the files that the init container must write for it, by name."""
    name = container["name"]
    command, args = _command(container, spec, plan)
    paths = output_paths(plan) if name == MAIN else {}
    wrapper = [
        f"{FOLDER}/busybox",
        "sh",
        f"{FOLDER}/wrap.sh",
        literal(container.get("terminationMessagePath") or "/dev/termination-log"),
        "true" if plan.capture_result and name == MAIN else "false",
        name,
        str(len(paths)),
    ]
    for parameter, path in paths.items():
        wrapper += (quote(parameter, safe="", errors="replace"), literal(path))
    mounts = [*container.get("volumeMounts", ()), MOUNT, starting_mark(name)]
    files, args = {}, list(args)
    for place, word in enumerate(args):
        if too_long(word):
            # Argo's way, which suits a program that reads `@file`.
            file, path = f"{name}.argument.{place}", f"/tmp/argo_arg_{len(command[1:]) + place}.txt"
            files[file], args[place] = word, f"@{path}"
            mounts.append(_own_file(file) | {"mountPath": path})
    return container | {"command": wrapper + command, "args": args, "volumeMounts": mounts}, files


def starting_mark(container: str) -> Document:
    """Mounted onto itself for a side effect: see await.sh."""
    return _own_file(f"{container}.starting")


def _own_file(name: str) -> Document:
    return {"name": VOLUME, "mountPath": f"{FOLDER}/{name}", "subPath": name}


def _command(container: Document, spec: Document, plan: PodPlan) -> tuple[list[str], list[str]]:
    """What the runtime would have run, had the wrapper not taken the place of the image's entrypoint."""
    args = container.get("args") or []
    if container.get("command"):
        return container["command"], args
    image = container.get("image")
    if not image:
        raise PodSpecError(f"the {container['name']} container has no image")
    known = plan.settings.images.get(image)
    if known is None:
        secrets = tuple(each["name"] for each in spec.get("imagePullSecrets", ()) if each.get("name"))
        known = plan.entrypoint_of(image, secrets)
    args = args or [literal(word) for word in known.cmd]
    if not known.entrypoint and not args:
        raise PodSpecError(f"image '{image}' has no entrypoint or cmd, so the container needs a command")
    return [literal(word) for word in known.entrypoint], args
