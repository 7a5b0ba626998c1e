"""Checks a DAG template."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from tally_controller.engine.validate import calls, names
from tally_controller.engine.validate.catalogue import Target
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.graph import Graph
from tally_controller.engine.validate.review import Review
from tally_controller.engine.validate.scopes import Scope, Siblings, is_loop
from tally_controller.engine.validate.texts import check_tags
from tally_controller.lang import depends
from tally_controller.lang.errors import LangError
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import DAGTask, DAGTemplate
from tally_schema.problems import quote

_LOOP_RESULTS = ("AnySucceeded", "AllFailed")
_NO_TAGS = "cannot hold a tag: name the tasks, and choose among them with when"


def check_dag(dag: DAGTemplate, owner: Target, scope: Scope, review: Review) -> Scope:
    """Returns the scope of the template's outputs, in which every task has ended."""
    at = owner.at("dag")
    if not dag.tasks:
        at("tasks").refuse("needs at least one task")
    tasks = [(task, at("tasks", index)) for index, task in enumerate(dag.tasks)]
    names.check_unique(((task.name, site) for task, site in tasks), names.CALL)
    resolved = [(task, calls.resolve(task, owner.shelf, review, site)) for task, site in tasks]
    siblings = Siblings.of("tasks", resolved)
    _check_style(tasks)
    graph = _graph(tasks, siblings)
    _check_targets(dag.target, siblings, scope, at("target"))

    scope = replace(scope, siblings=siblings)
    for (task, site), (_, target) in zip(tasks, resolved, strict=True):
        own = replace(scope, finished=partial(graph.depends_on, task.name)) if graph else scope
        calls.check_call(task, target, owner.shelf, own, review, site)
    return scope


def _check_style(tasks: list[tuple[DAGTask, Site]]) -> None:
    uses_depends = any(task.depends for task, _ in tasks)
    for task, at in tasks:
        if task.name[:1].isdigit() and (uses_depends or task.dependencies):
            at("name").refuse("cannot start with a digit when depends or dependencies is used")
        if uses_depends and task.dependencies:
            at("dependencies").refuse("one DAG cannot use both depends and dependencies; use depends alone")
        if uses_depends and task.continue_on:
            advice = f"let later tasks depend on {quote(task.name + '.Failed')} instead"
            at("continueOn").refuse(f"cannot be used in a DAG that uses depends; {advice}")


def _graph(tasks: list[tuple[DAGTask, Site]], siblings: Siblings) -> Graph | None:
    """None when the order cannot be known, so that one fault is not reported again at each variable."""
    edges: dict[str, dict[str, None]] = {task.name: {} for task, _ in tasks}
    known = True
    for task, at in tasks:
        for name in _dependencies(task, siblings, at):
            if name in edges:
                edges[task.name][name] = None
            else:
                known = False
    graph = Graph(edges)
    if cycle := graph.cycle:
        task, at = next((task, at) for task, at in tasks if task.name == cycle[0])
        at("depends" if task.depends else "dependencies").refuse(graph.objection())
    return graph if known and not graph.cycle else None


def _dependencies(task: DAGTask, siblings: Siblings, at: Site) -> Iterator[str | None]:
    """The names that a task waits for. None stands for those that cannot be told."""
    for index, name in enumerate(task.dependencies):
        _check_defined("dependency", name, siblings, at("dependencies", index))
        yield name
    if has_tags(task.depends):
        at("depends").fail(_NO_TAGS)
        yield None
    elif task.depends:
        try:
            parsed = depends.parse(task.depends)
        except LangError as error:
            at("depends").fail(str(error))
            yield None
            return
        for name in parsed.tasks:
            _check_defined("dependency", name, siblings, at("depends"))
            yield name
        for name, result in parsed.terms:
            other = siblings.calls.get(name)
            if result in _LOOP_RESULTS and other and not is_loop(other[0]):
                at("depends").refuse(f"{result} is for loops, and {quote(name)} does not loop")


def _check_targets(target: str, siblings: Siblings, scope: Scope, at: Site) -> None:
    check_tags(target, scope, at)
    if not has_tags(target):
        for name in target.split():
            _check_defined("target", name, siblings, at)


def _check_defined(role: str, name: str, siblings: Siblings, at: Site) -> None:
    if name in siblings.calls:
        return
    if has_tags(name):
        at.fail(_NO_TAGS)
    else:
        at.refuse(f"{role} {quote(name)} is not a task of this DAG{at.suggest(name, siblings.calls)}")
