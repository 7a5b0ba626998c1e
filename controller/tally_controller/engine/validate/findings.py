"""Where a check is looking, and the three ways in which it can object."""

from collections.abc import Callable, Collection

from msgspec import Struct

from tally_schema.problems import FieldPath, Problem, did_you_mean, format_path

# Looking for a near miss is slow, and nobody reads past this many.
_SUGGESTIONS = 50


class Findings(Struct):
    """Problems stop a workflow from starting. Warnings are for a person, and change nothing."""

    problems: list[Problem] = []
    warnings: list[Problem] = []


class Origin(Struct, frozen=True):
    """Another object that the manifest refers to, and the manifest's field that leads to it."""

    label: str
    path: FieldPath

    def adopt(self, problem: Problem) -> Problem:
        """Moves a problem of that object to the referring field."""
        return Problem(self.path, f"in {self.label}, {problem}", problem.feature)


class Site(Struct, frozen=True):
    """A field under examination. Calling it gives a field inside: `at("dag", "tasks", 0)`."""

    findings: Findings
    path: FieldPath
    reachable: bool = True
    origin: Origin | None = None

    def __call__(self, *steps: str | int) -> "Site":
        return Site(self.findings, self.path + steps, self.reachable, self.origin)

    def __str__(self) -> str:
        return format_path(self.path)

    def refuse(self, message: str, feature: str = "") -> None:
        """For what Argo refuses too, and for features that Tallyflow does not run."""
        self.findings.problems.append(self._problem(message, feature))

    def fail(self, message: str) -> None:
        """For what Argo accepts but cannot run. In a template that nothing calls, it does no harm."""
        if self.reachable:
            self.refuse(message)
        else:
            self.warn(message)

    def warn(self, message: str) -> None:
        """For what Argo runs, though probably not as its author meant."""
        self.findings.warnings.append(self._problem(message, ""))

    def suggest(self, word: str, known: Collection[str]) -> str:
        found = len(self.findings.problems) + len(self.findings.warnings)
        return did_you_mean(word, known) if found < _SUGGESTIONS else ""

    def _problem(self, message: str, feature: str) -> Problem:
        problem = Problem(self.path, message, feature)
        return self.origin.adopt(problem) if self.origin else problem


Objection = Callable[[Site, str], None]
"""`Site.refuse`, `Site.fail` or `Site.warn`."""
