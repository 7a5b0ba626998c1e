"""Which variables exist where."""

from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

from tally_controller.engine.validate.catalogue import Target
from tally_controller.engine.validate.findings import Objection, Site
from tally_controller.lang.gotext import STRFTIME_LETTERS
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Call, Template, WorkflowSpec
from tally_schema.problems import bare, quote

POD_KINDS = ("container", "script", "containerSet", "resource", "data")
LEAF_KINDS = (*POD_KINDS, "http", "plugin")

_GLOBALS = (
    "name namespace uid serviceAccountName mainEntrypoint status failures duration scheduledTime "
    "parameters parameters.json labels annotations creationTimestamp creationTimestamp.RFC3339 "
    "creationTimestamp.s"
)
_GLOBAL_OUTPUTS = "workflow.outputs."

# Argo lets anything through that starts like this, and hands the pod the tag's own text if it is unknown.
_UNCHECKED_BY_ARGO = (
    "workflow.creationTimestamp",
    "workflow.duration",
    "workflow.scheduledTime",
    "steps.name",
    "tasks.name",
)
_MISSPELT_ROOTS = {"input": "inputs", "step": "steps", "task": "tasks", "workflows": "workflow"}


class Fault(Struct, frozen=True):
    """Why a variable does not exist, and how to object."""

    reason: str
    objection: Objection = Site.refuse


class Globals:
    """The `workflow.*` variables."""

    def __init__(self, spec: WorkflowSpec, *, open_ended: bool) -> None:
        """`open_ended` says that some other manifest may bring more parameters and outputs."""
        self._open_ended = open_ended
        self._names = {f"workflow.{name}" for name in _GLOBALS.split()}
        self._names |= {f"workflow.creationTimestamp.{letter}" for letter in STRFTIME_LETTERS}
        self._names |= {f"workflow.parameters.{each.name}" for each in spec.arguments.parameters}
        if spec.priority is not None:
            self._names.add("workflow.priority")
        self._outputs: set[str] = set()
        self._outputs_used: list[tuple[str, Site, bool]] = []

    def declare_outputs(self, template: Template) -> None:
        names = [f"parameters.{each.global_name}" for each in template.outputs.parameters if each.global_name]
        artifacts = (each.get("globalName") for each in template.outputs.artifacts)
        names += [f"artifacts.{name}" for name in artifacts if name]
        self._outputs.update(_GLOBAL_OUTPUTS + name for name in names)

    def check_outputs(self) -> None:
        """Call this last, since any template may declare the output that another uses."""
        if self._open_ended or any(map(has_tags, self._outputs)):
            return
        for name, at, binding in self._outputs_used:
            if name not in self._outputs:
                reason = f"no output has this globalName{at.suggest(name, self._outputs)}"
                (at.refuse if binding else at.warn)(unresolved(name, reason))

    def fault(self, name: str, at: Site, binding: bool) -> Fault | None:
        # Labels and annotations are on the object, not in the spec, and tools add their own on submission.
        if name in self._names or name.startswith(("workflow.labels.", "workflow.annotations.")):
            return None
        if name.startswith(_GLOBAL_OUTPUTS):
            self._outputs_used.append((name, at, binding))
            return None
        if not name.startswith("workflow.parameters."):
            return Fault(f"there is no such variable{at.suggest(name, self._names)}")
        if self._open_ended:
            return None
        return Fault(f"spec.arguments has no such parameter{at.suggest(name, self._names)}")


class Siblings(Struct, frozen=True):
    """The steps or tasks of one template, and the template that each calls, where that is known."""

    root: str
    calls: dict[str, tuple[Call, Target | None]]

    @classmethod
    def of(cls, root: str, calls: Collection[tuple[Call, Target | None]]) -> "Siblings":
        return cls(root, {call.name: (call, target) for call, target in calls})

    def fault(self, name: str, field: str, finished: Callable[[str], bool], at: Site) -> Fault | None:
        noun = self.root.removesuffix("s")
        if name not in self.calls:
            return Fault(f"this template has no {noun} {quote(name)}{at.suggest(name, self.calls)}")
        call, target = self.calls[name]
        aggregated = field == "outputs.parameters" and is_loop(call)
        if field and target and field not in target.outputs and not aggregated:
            return Fault(f"{noun} {quote(name)} has no {quote(field)}{at.suggest(field, target.outputs)}")
        if finished(name):
            return None
        if self.root == "steps":
            return Fault(f"step {quote(name)} is not in an earlier group, so it has not run yet", Site.fail)
        return Fault(f"missing dependency: this task does not depend on {quote(name)}", Site.fail)


class Items(Struct, frozen=True):
    """What `item` holds in a loop. `keys` is None when the items come at run time."""

    keys: frozenset[str] | None

    @classmethod
    def of(cls, call: Call) -> "Items | None":
        if not is_loop(call):
            return None
        unknown = call.with_param or call.with_items == []
        return cls(None if unknown else frozenset(_item_keys(call.with_items or [])))


class Scope(Struct, frozen=True):
    workflow: Globals
    local: frozenset[str] = frozenset()
    siblings: Siblings | None = None
    finished: Callable[[str], bool] = lambda _: True
    """Whether the sibling of this name has ended by the time that this scope's tags are filled in."""
    items: Items | None = None
    after_loop: bool = False
    """Argo's check of `item.*` lapses for the steps below a loop."""
    caller: "Scope | None" = None
    """An inline template sees its caller's variables too."""

    def fault(self, name: str, at: Site, *, binding: bool) -> Fault | None:
        """Why `name` does not exist here, or None if it may. Tags outside our namespaces are plain text."""
        if name.startswith("workflow."):
            fault = self.workflow.fault(name, at, binding)
        else:
            fault = self._own_fault(name, at)
            if fault and self.caller:
                outer = self.caller.fault(name, at, binding=binding)
                fault = fault if outer and name.startswith(("inputs.", "pod.")) else outer
        if fault and name.startswith(_UNCHECKED_BY_ARGO):
            return Fault(fault.reason, Site.warn)
        return fault

    def _own_fault(self, name: str, at: Site) -> Fault | None:
        root, dot, rest = name.partition(".")
        if name in self.local or name in ("steps.name", "tasks.name"):
            return None
        if root == "item":
            return self._item_fault(rest, at)
        if not dot:
            return None
        if root in ("steps", "tasks"):
            if self.siblings and self.siblings.root == root:
                sibling, _, field = rest.partition(".")
                return self.siblings.fault(sibling, field, self.finished, at)
            return Fault(f"this template has no {root}; pass the value in as an argument")
        if root == "inputs":
            return Fault(f"this template has no such input{at.suggest(name, self.local)}")
        if root == "outputs" and rest.endswith(".path"):
            return Fault(f"this template has no such output file{at.suggest(name, self.local)}", Site.warn)
        if root == "cronworkflow":
            return Fault("only a CronWorkflow's when and stopStrategy have these variables", Site.warn)
        if root == "pod":
            return Fault("there is only pod.name, in a template that runs a pod")
        if root in _MISSPELT_ROOTS:
            return Fault(f"did you mean {quote(f'{_MISSPELT_ROOTS[root]}.{rest}')}?", Site.warn)
        return None

    def _item_fault(self, key: str, at: Site) -> Fault | None:
        objection = Site.refuse if key and not self.after_loop else Site.warn
        if self.items is None:
            return Fault("item exists only in a step or task that loops", objection)
        if not key or self.items.keys is None or key in self.items.keys:
            return None
        return Fault(f"no item has the key {quote(key)}{at.suggest(key, self.items.keys)}", objection)


def local_names(template: Template) -> frozenset[str]:
    names = {"inputs.parameters", *(f"inputs.parameters.{each.name}" for each in template.inputs.parameters)}
    names |= {f"inputs.artifacts.{each.get('name')}" for each in template.inputs.artifacts}
    if template.kind in LEAF_KINDS:
        for side, artifacts in (
            ("inputs", template.inputs.artifacts),
            ("outputs", template.outputs.artifacts),
        ):
            names |= {f"{side}.artifacts.{each.get('name')}.path" for each in artifacts}
        names |= {f"outputs.parameters.{each.name}.path" for each in template.outputs.parameters}
    if template.kind in POD_KINDS:
        names.add("pod.name")
    return frozenset(names)


def is_loop(call: Call) -> bool:
    return call.with_items is not None or bool(call.with_param) or call.with_sequence is not None


def unresolved(name: str, reason: str) -> str:
    return f"failed to resolve {{{{{bare(name)}}}}}: {reason}"


def _item_keys(items: list[object]) -> Iterator[str]:
    for item in items:
        if isinstance(item, dict):
            yield from item
        elif isinstance(item, list):
            yield from (f"[{index}]" for index in range(len(item)))
