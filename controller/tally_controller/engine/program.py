"""A workflow's templates, found by address and prepared once for the questions that decisions ask."""

import re
from functools import cached_property, lru_cache, partial

import msgspec

from tally_controller.engine.merge import with_defaults
from tally_controller.engine.validate import validate_called
from tally_controller.lang import depends
from tally_ledger.model import Address, FactKind, Subject
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.manifest import Call, DAGTask, Template, TemplateRef, WorkflowSpec, WorkflowTemplateRef
from tally_schema.problems import Invalid, Problem, quote

_RESULT_REFERENCE = re.compile(
    r"""(?:steps|tasks)\??(?:\.([\w-]+)|\.?\[\\?['"]([\w-]+)\\?['"]\])\??\.outputs\??\.result"""
)


class Missing(Exception):
    """A decision needs a fact that has not been fetched. It is made again once the fact is in."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject


def fact(state: State, subject: Subject) -> str:
    """A fetched text. Raises `Missing` until it is in, and `TallyError` if it cannot be had."""
    found = state.facts.get(subject)
    if found is None or found.pending:
        raise Missing(subject)
    if found.value is None:
        raise TallyError(found.error)
    return found.value


def source_of(reference: TemplateRef | WorkflowTemplateRef) -> str:
    return f"{'cluster' if reference.cluster_scope else 'namespaced'}/{reference.name}"


@lru_cache(maxsize=256)
def parse_spec(text: str) -> WorkflowSpec:
    """A stored spec is already normalised. Workflows with the same one share the structs."""
    return msgspec.json.decode(text, type=WorkflowSpec)


def library(state: State, name: str, cluster_scope: bool) -> WorkflowSpec:
    """A WorkflowTemplate, as validation asks for it."""
    source = source_of(WorkflowTemplateRef(name=name, cluster_scope=cluster_scope))
    try:
        return parse_spec(fact(state, Subject(kind=FactKind.TEMPLATE, name=source)))
    except TallyError as error:
        raise Invalid([Problem((), str(error))]) from None


class Route:
    """The tasks of a DAG that run: its targets and all that they depend on, or with no target every task."""

    def __init__(self, tasks: dict[str, DAGTask], targets: list[str]) -> None:
        needed: dict[str, tuple[str, ...]] = {}
        stack = list(targets or tasks)
        while stack:
            if (name := stack.pop()) not in tasks:
                raise TallyError(f"target {quote(name)} is not a task of this DAG")
            if name not in needed:
                task = tasks[name]
                needed[name] = depends.parse(task.depends).tasks or tuple(dict.fromkeys(task.dependencies))
                stack += needed[name]
        self.dependencies = {name: needed[name] for name in tasks if name in needed}
        self.dependants: dict[str, list[str]] = {}
        for name, earlier in self.dependencies.items():
            for dependency in earlier:
                self.dependants.setdefault(dependency, []).append(name)
        self.deciding = targets or sorted(name for name in tasks if name not in self.dependants)
        """The tasks whose phases give the DAG's."""


class Blueprint:
    """A template, with look-ups that cost the same however many steps or tasks it has."""

    def __init__(self, template: Template) -> None:
        self.template = template
        groups = template.steps or ()
        self.group_of = {step.name: index for index, group in enumerate(groups) for step in group}
        self.tasks: dict[str, DAGTask] = (
            {task.name: task for task in template.dag.tasks} if template.dag else {}
        )
        self.calls: dict[str, Call] = {step.name: step for group in groups for step in group}
        self.calls.update(self.tasks)
        self._routes: dict[str, Route] = {}

    @cached_property
    def results_wanted(self) -> frozenset[str]:
        """The calls whose standard output is captured: as in Argo, those whose result is mentioned."""
        text = msgspec.json.encode(self.template).decode()
        return frozenset(dotted or indexed for dotted, indexed in _RESULT_REFERENCE.findall(text))

    def route(self, target: str) -> Route:
        """`target` is the DAG's own, with its tags filled in, so it may differ from one call to the next."""
        if target not in self._routes:
            self._routes[target] = Route(self.tasks, target.split())
        return self._routes[target]


class Program:
    def __init__(self, state: State) -> None:
        self._state = state
        self.spec = parse_spec(state.spec)
        self._named: dict[str, dict[str, Template]] = {}
        self._blueprints: dict[Address, Blueprint] = {}
        self._problems: dict[Address, list[Problem]] = {}

    def check(self, address: Address) -> None:
        """Validate a template that was named through a tag, which admission could not follow."""
        if address not in self._problems:
            self.blueprint(address)
            scope, _, name = address.source.partition("/")
            reference = TemplateRef(name=name, template=address.name, cluster_scope=scope == "cluster")
            self._problems[address] = validate_called(self.spec, partial(library, self._state), reference)
        if problems := self._problems[address]:
            raise Invalid(problems)

    def blueprint(self, address: Address) -> Blueprint:
        if address not in self._blueprints:
            template = with_defaults(self._find(address), self.spec.template_defaults)
            self._blueprints[address] = Blueprint(template)
        return self._blueprints[address]

    def _find(self, address: Address) -> Template:
        if address.inline:
            *outer, call = address.inline
            inline = self.blueprint(msgspec.structs.replace(address, inline=tuple(outer))).calls[call].inline
            assert inline is not None
            return inline
        if address.source not in self._named:
            spec = self.spec
            if address.source:
                spec = parse_spec(fact(self._state, Subject(kind=FactKind.TEMPLATE, name=address.source)))
            self._named[address.source] = {template.name: template for template in spec.templates}
        if address.name not in self._named[address.source]:
            where = f" in {address.source.partition('/')[2]}" if address.source else ""
            raise TallyError(f"template {quote(address.name)} not found{where}")
        return self._named[address.source][address.name]
