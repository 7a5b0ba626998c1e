"""Finds the template that a call names, and keeps the list of templates still to be checked."""

from collections import deque
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from tally_controller.engine.merge import with_defaults
from tally_controller.engine.validate.findings import Origin, Site
from tally_controller.engine.validate.stores import is_located
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Arguments, Template, TemplateRef, WorkflowSpec
from tally_schema.problems import Invalid, quote

Library = Callable[[str, bool], WorkflowSpec | None]
"""Gives the spec of a WorkflowTemplate by name and cluster scope, or None when it cannot know.

It raises `Invalid` when the template is missing or cannot be decoded. Any other exception passes through.
"""


class Shelf(Struct):
    """The templates of one object: the manifest itself, or one that it refers to."""

    spec: WorkflowSpec
    origin: Origin | None
    positions: dict[str, int]

    @classmethod
    def of(cls, spec: WorkflowSpec, origin: Origin | None = None) -> "Shelf":
        positions = {template.name: index for index, template in reversed(list(enumerate(spec.templates)))}
        return cls(spec, origin, positions)


class Target(Struct, frozen=True):
    """A template that something calls."""

    written: Template
    effective: Template
    """With the inputs and outputs that templateDefaults add."""
    shelf: Shelf
    at: Site
    required: list[str]
    """The inputs that every caller must supply, such as "parameters.X"."""
    outputs: frozenset[str]
    """As they are named after `steps.X.`, such as "outputs.parameters.Y"."""


class Catalogue:
    def __init__(self, spec: WorkflowSpec, library: Library) -> None:
        self.own = Shelf.of(spec)
        self.complete = True
        """False once a call has named a template that cannot be known before the run."""
        self._library = library
        self._defaults = _interface(spec.template_defaults or Template())
        self._shelves: dict[tuple[str, bool], Shelf | Invalid | None] = {}
        self._targets: dict[tuple[int, int], Target] = {}
        """Not on the shelves, where they would make a cycle that keeps the whole spec from being freed."""
        self._unchecked: deque[Target] = deque()

    def unchecked(self) -> Iterator[Target]:
        """Each template found so far, once. Checking one may find more."""
        while self._unchecked:
            yield self._unchecked.popleft()

    def by_position(self, shelf: Shelf, index: int, caller: Site) -> Target:
        if (key := (id(shelf), index)) not in self._targets:
            at = Site(caller.findings, ("spec", "templates", index), caller.reachable, shelf.origin)
            self._targets[key] = self.target(shelf.spec.templates[index], shelf, at)
            self._unchecked.append(self._targets[key])
        return self._targets[key]

    def by_name(self, shelf: Shelf, name: str, at: Site, *, hook: bool = False) -> Target | None:
        """Argo looks for a hook's template only when the hook fires."""
        if name in shelf.positions:
            return self.by_position(shelf, shelf.positions[name], at)
        if has_tags(name):
            self.complete = False
            return None
        where = f" in {shelf.origin.label}" if shelf.origin and shelf.origin != at.origin else ""
        message = f"template {quote(name)} is not defined{where}{at.suggest(name, shelf.positions)}"
        (at.fail if hook else at.refuse)(message)
        return None

    def by_reference(self, reference: TemplateRef, at: Site, *, hook: bool = False) -> Target | None:
        for field, value in (("name", reference.name), ("template", reference.template)):
            if not value:
                at(field).refuse("is required")
                return None
        shelf = None if has_tags(reference.name) else self._shelf(reference, at)
        if isinstance(shelf, Shelf):
            return self.by_name(shelf, reference.template, at("template"), hook=hook)
        if shelf is not None:
            label = object_label(reference.name, reference.cluster_scope)
            (at("name").fail if hook else at("name").refuse)(unusable(label, shelf))
        self.complete = False
        return None

    def target(self, template: Template, shelf: Shelf, at: Site) -> Target:
        effective = template
        if self._defaults != Template():
            merged = with_defaults(_interface(template), self._defaults)
            effective = replace(template, inputs=merged.inputs, outputs=merged.outputs, daemon=merged.daemon)
        required = [
            f"parameters.{each.name}"
            for each in effective.inputs.parameters
            if each.value is None
            and each.default is None
            and not (each.value_from and each.value_from.config_map_key_ref)
        ]
        required += [
            f"artifacts.{each.get('name', '')}"
            for each in effective.inputs.artifacts
            if not each.get("optional") and not is_located(each)
        ]
        return Target(template, effective, shelf, at, required, frozenset(_outputs(effective)))

    def _shelf(self, reference: TemplateRef, at: Site) -> Shelf | Invalid | None:
        key = (reference.name, bool(reference.cluster_scope))
        if key not in self._shelves:
            origin = Origin(object_label(*key), at.origin.path if at.origin else at.path)
            try:
                spec = self._library(*key)
                self._shelves[key] = None if spec is None else Shelf.of(spec, origin)
            except Invalid as error:
                self._shelves[key] = error
        return self._shelves[key]


def supplied_by(arguments: Arguments) -> frozenset[str]:
    """Named as in `Target.required`."""
    names = [f"parameters.{each.name}" for each in arguments.parameters]
    return frozenset(names + [f"artifacts.{each.get('name', '')}" for each in arguments.artifacts])


def object_label(name: str, cluster_scope: bool | None) -> str:
    return f"{'ClusterWorkflowTemplate' if cluster_scope else 'WorkflowTemplate'} {quote(name)}"


def unusable(label: str, error: Invalid) -> str:
    return f"cannot use {label}: {error}"


def _interface(template: Template) -> Template:
    """What a caller sees. Merging no more than this keeps large defaults from costing once per template."""
    return Template(inputs=template.inputs, outputs=template.outputs, daemon=template.daemon)


def _outputs(template: Template) -> Iterator[str]:
    yield from ("id", "status", "startedAt", "finishedAt", "hostNodeName")
    if template.daemon:
        yield "ip"
    if template.kind not in ("steps", "dag", "suspend", "resource"):
        yield from ("outputs.result", "exitCode")
    yield from (f"outputs.parameters.{each.name}" for each in template.outputs.parameters)
    yield from (f"outputs.artifacts.{each.get('name')}" for each in template.outputs.artifacts)
