"""What Kubernetes and Linux would refuse, said in the step's own terms before a pod is created."""

from collections.abc import Iterator
from typing import Any

import msgspec

from tally_controller.engine.podspec.containers import SCRIPT_ANNOTATION
from tally_controller.engine.podspec.plan import Document, PodSpecError
from tally_controller.lang.go import strings

_MAX_STRING = 128 * 1024 - 1  # Linux's MAX_ARG_STRLEN, less the closing NUL.
_MAX_ANNOTATIONS = 256 * 1024
_MAX_POD = 1536 * 1024  # etcd's default limit on a request.

_USE_A_FILE = "pass it through an artifact or a volume instead"


def as_unicode(value: Any) -> Any:
    """Bytes of an output that were not UTF-8 are held as surrogates, which JSON cannot carry."""
    if isinstance(value, str):
        return strings.valid(value)
    if isinstance(value, dict):
        return {as_unicode(key): as_unicode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_unicode(item) for item in value]
    return value


def too_long(argument: object) -> bool:
    """Whether it is a text that only its length keeps from being an argument."""
    if not isinstance(argument, str) or 4 * len(argument) <= _MAX_STRING or "\0" in argument:
        return False
    return _passed_size(as_unicode(argument)) > _MAX_STRING


def _passed_size(text: str) -> int:
    return len(text.replace("$$", "$").encode())


def sendable(pod: Document) -> Document:
    """A copy of `pod` that is valid Unicode throughout, and within every limit."""
    try:
        encoded = msgspec.json.encode(pod)
    except UnicodeEncodeError:
        encoded = msgspec.json.encode(as_unicode(pod))
    copy: Document = msgspec.json.decode(encoded)
    if len(encoded) > _MAX_STRING or b"\\u0000" in encoded:
        _check_annotations(copy["metadata"]["annotations"])
        for container in (*copy["spec"].get("initContainers", ()), *copy["spec"]["containers"]):
            _check_strings(container)
        if len(encoded) > _MAX_POD:
            raise PodSpecError(
                f"the pod takes {len(encoded):,} bytes, and Kubernetes stores at most {_MAX_POD:,}: "
                "pass large values through an artifact or a volume instead"
            )
    return copy


def _check_annotations(annotations: dict[str, str]) -> None:
    total = sum(len(key.encode()) + len(value.encode()) for key, value in annotations.items())
    if total <= _MAX_ANNOTATIONS:
        return
    limit = f"Kubernetes allows {_MAX_ANNOTATIONS:,} bytes for all of a pod's annotations"
    script = len(annotations.get(SCRIPT_ANNOTATION, "").encode())
    if 2 * script > total:
        raise PodSpecError(
            f"the script is {script:,} bytes, and at most {_MAX_ANNOTATIONS - total + script:,} fit, since "
            f"it travels in an annotation and {limit}: {_USE_A_FILE}"
        )
    raise PodSpecError(f"the pod's annotations take {total:,} bytes, and {limit}")


def _check_strings(container: Document) -> None:
    for what, text in _strings(container):
        where = f"{what} of container '{container['name']}'"
        if "\0" in text:
            raise PodSpecError(f"{where} holds a NUL byte, which Linux cannot pass to a program: encode it")
        if (size := _passed_size(text)) > _MAX_STRING:
            raise PodSpecError(
                f"{where} is {size:,} bytes, and Linux allows {_MAX_STRING:,} for one argument or variable: "
                f"put it in a script's source, or {_USE_A_FILE}"
            )


def _strings(container: Document) -> Iterator[tuple[str, str]]:
    for word in container.get("command") or ():
        yield "the command", str(word)
    for place, word in enumerate(container.get("args") or ()):
        yield f"args[{place}]", str(word)
    for variable in container.get("env") or ():
        yield f"the variable {variable.get('name')}", f"{variable.get('name')}={variable.get('value', '')}"
