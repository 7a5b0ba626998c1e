"""What a WorkflowEventBinding makes of an event. It does no I/O."""

import msgspec

from tally_controller.engine.names import ARGO
from tally_controller.lang import expr
from tally_controller.lang.context import Context
from tally_controller.lang.errors import LangError
from tally_controller.operations.acting import label_value
from tally_controller.operations.submitting import from_template
from tally_controller.server.wire import Document
from tally_schema.errors import BadInput


class _Part(msgspec.Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class _Source(_Part, frozen=True):
    event: str


class _Parameter(_Part, frozen=True):
    name: str
    value_from: _Source
    description: str = ""


class _Arguments(_Part, frozen=True):
    parameters: tuple[_Parameter, ...] = ()


class _Reference(_Part, frozen=True):
    name: str
    cluster_scope: bool = False


class _Metadata(_Part, frozen=True):
    """Each text is an expression."""

    name: str = ""
    generate_name: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    creation_timestamp: None = None
    """Go clients write it."""


class _Submit(_Part, frozen=True):
    workflow_template_ref: _Reference
    metadata: _Metadata = _Metadata()
    arguments: _Arguments = _Arguments()


class _Event(_Part, frozen=True):
    selector: str


class _Spec(_Part, frozen=True):
    event: _Event
    submit: _Submit | None = None


def workflow_for(binding: Document, event: Context) -> Document | None:
    """None if the binding does not select the event."""
    try:
        spec = msgspec.convert(binding.get("spec"), _Spec)
        if not expr.condition(spec.event.selector, event) or spec.submit is None:
            return None
        return _workflow(binding["metadata"]["name"], spec.submit, event)
    except msgspec.ValidationError as error:
        raise BadInput(f"its spec cannot be used: {error}") from None
    except LangError as error:
        raise BadInput(str(error)) from None


def _workflow(binding: str, submit: _Submit, event: Context) -> Document:
    def text(source: str) -> str:
        if not isinstance(value := expr.evaluate(source, event), str):
            raise BadInput(f"{source!r} in submit.metadata must give a text")
        return value

    given, reference = submit.metadata, submit.workflow_template_ref
    workflow = from_template(reference.name, cluster_scope=reference.cluster_scope)
    if given.name:
        workflow["metadata"] = {"name": text(given.name)}
    elif given.generate_name:
        workflow["metadata"] = {"generateName": text(given.generate_name)}
    labels = {key: text(source) for key, source in given.labels.items()}
    workflow["metadata"] |= {
        "labels": labels | {f"{ARGO}workflow-event-binding": label_value(binding)},
        "annotations": {key: text(source) for key, source in given.annotations.items()},
    }
    parameters = [
        {"name": each.name, "value": _spelled(expr.evaluate(each.value_from.event, event))}
        for each in submit.arguments.parameters
    ]
    workflow["spec"] |= {"arguments": {"parameters": parameters}} if parameters else {}
    return workflow


def _spelled(value: object) -> str:
    """As Argo does: JSON, but a text loses its quotes and keeps its escapes."""
    try:
        text = msgspec.json.encode(value, order="sorted").decode()
    except (TypeError, ValueError) as error:
        raise BadInput(f"a parameter's value cannot be written as JSON: {error}") from None
    return text[1:-1] if text.startswith('"') else text
