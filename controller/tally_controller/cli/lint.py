"""`tally lint`, and the same check for the verbs that submit a file."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from tally_controller.cli.escaping import safe
from tally_schema.errors import BadInput

if TYPE_CHECKING:
    from tally_schema.reading import Document

Severity = Literal["error", "warning", "unreadable"]

STDIN = "-"
_SUFFIXES = (".yaml", ".yml", ".json")
_LISTED_ON_REFUSAL = 50
_SEVERITIES: tuple[Severity, ...] = ("error", "warning")


@dataclass(frozen=True)
class Remark:
    """One line of the report. `line` is 0 when the fault has none, as for a missing file."""

    file: str
    line: int
    severity: Severity
    path: str
    message: str
    feature: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        parts = (place, "warning" if self.severity == "warning" else "", self.path, self.message)
        return safe(": ".join(filter(None, parts)))


@dataclass
class Report:
    remarks: list[Remark] = field(default_factory=list)
    manifests: int = 0
    passed: int = 0
    only_unsupported: int = 0
    skipped: int = 0
    features: dict[str, list[str]] = field(default_factory=dict)
    """For each unsupported feature, the file of each manifest that uses it."""

    def count(self, severity: str) -> int:
        return sum(remark.severity == severity for remark in self.remarks)


def lint(
    *paths: Annotated[str, Parameter(allow_leading_hyphen=True)],
    output: Annotated[Literal["text", "json"], Parameter(name=["--output", "-o"])] = "text",
    settings: str = "",
) -> None:
    """Check manifests offline. Exit 0 if all is well, 1 for problems, 2 for input that cannot be read.

    Parameters
    ----------
    paths
        Files, folders to search for .yaml, .yml and .json files, or - for standard input.
    output
        The form of the report.
    settings
        The controller's settings file or folder, for manifests that depend on its workflowDefaults.
    """
    if not paths:
        raise BadInput("name a file or a folder to check, or - for standard input")
    for path in paths:
        # The parser lets these through only so that a lone - can mean standard input.
        if path.startswith("-") and path != STDIN and not os.path.exists(path):
            raise BadInput(safe(f"unknown option {path}; see tally lint --help"))
    report = Report()
    _check(_read_all(paths, report), report, _workflow_defaults(settings), submitting=False)
    if not report.manifests and not report.remarks:
        raise BadInput(safe(_nothing_in(", ".join(paths))))
    if output == "json":
        print(json.dumps(_as_json(report), indent=2))
    else:
        summarise = report.manifests > 1 or any(map(os.path.isdir, paths))
        print(*report.remarks, *(_feature_table(report) if summarise else ()), _totals(report), sep="\n")
    if code := 2 if report.count("unreadable") else 1 if report.count("error") else 0:
        sys.exit(code)


def read_to_submit(file: str, edit: Callable[[dict[str, Any]], None] | None = None) -> list[Document]:
    """Every object in a file that is about to be submitted.

    `edit` may change each Workflow's body in place, as `-p` and `--entrypoint` do. It is called only for a
    body whose fields have the right types.
    """
    from tally_schema.manifest import decode_workflow
    from tally_schema.problems import Invalid
    from tally_schema.reading import Unreadable

    try:
        documents = _read(file)
    except Unreadable as error:
        raise BadInput(safe(str(error))) from None
    for document in documents:
        if edit and document.body.get("kind") == "Workflow":
            try:
                decode_workflow(document.body)
            except Invalid:
                continue  # the check reports it, with lines
            edit(document.body)
    return documents


def check_to_submit(file: str, documents: list[Document], defaults: dict[str, Any] | None = None) -> None:
    """Raises BadInput with `tally lint`'s messages. Warnings go to standard error."""
    report = Report()
    _check(documents, report, defaults, submitting=True)
    if not report.manifests:
        raise BadInput(safe(_nothing_in(file)))
    if errors := [str(remark) for remark in report.remarks if remark.severity == "error"]:
        more = len(errors) - _LISTED_ON_REFUSAL
        raise BadInput(
            "\n".join(errors[:_LISTED_ON_REFUSAL]) + (f"\n... and {more} more" if more > 0 else "")
        )
    for warning in report.remarks:
        print(warning, file=sys.stderr)


def _workflow_defaults(settings: str) -> dict[str, Any] | None:
    if not settings:
        return None
    from tally_controller.runtime.settings_file import read_settings

    return read_settings(settings).workflow_defaults.get("spec")


def _read(file: str) -> list[Document]:
    from tally_schema.reading import read_bytes, read_file
    from tally_schema.reading.documents import MAX_BYTES

    return read_bytes(sys.stdin.buffer.read(MAX_BYTES + 1), "<stdin>") if file == STDIN else read_file(file)


def _read_all(paths: tuple[str, ...], report: Report) -> list[Document]:
    from tally_schema.reading import NotAnObject, Unreadable

    documents: list[Document] = []
    seen: set[str] = set()
    for path in paths:
        is_folder = path != STDIN and os.path.isdir(path)
        for file in _files_in(path, report) if is_folder else [path]:
            if (identity := os.path.realpath(file)) in seen:
                continue
            seen.add(identity)
            try:
                documents += _read(file)
            except Unreadable as error:
                if is_folder and isinstance(error, NotAnObject):
                    report.skipped += 1
                else:
                    report.remarks.append(Remark(error.name, error.line, "unreadable", "", error.reason))
    return documents


def _files_in(folder: str, report: Report) -> Iterator[str]:
    def note(error: OSError) -> None:
        report.remarks.append(
            Remark(error.filename, 0, "unreadable", "", f"cannot be read: {error.strerror}")
        )

    for parent, folders, files in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = Path(parent, name)
            if path.suffix.lower() in _SUFFIXES and not name.startswith(".") and path.is_file():
                yield str(path)


def _check(
    documents: list[Document], report: Report, defaults: dict[str, Any] | None, *, submitting: bool
) -> None:
    from tally_controller.operations.bundle import Bundle, is_manifest
    from tally_schema.problems import format_path

    bundle = Bundle(documents)
    for document in documents:
        if not is_manifest(document.body):
            report.skipped += 1
            continue
        findings = bundle.examine(document, submitting=submitting, defaults=defaults)
        remarks = [
            Remark(
                document.file, document.line_of(p.path), severity, format_path(p.path), p.message, p.feature
            )
            for severity, problems in zip(_SEVERITIES, (findings.problems, findings.warnings), strict=True)
            for p in problems
        ]
        report.remarks += sorted(remarks, key=lambda remark: remark.line)
        features = {problem.feature for problem in findings.problems}
        report.manifests += 1
        report.passed += not features
        report.only_unsupported += bool(features) and "" not in features
        for feature in features - {""}:
            report.features.setdefault(feature, []).append(document.file)


def _nothing_in(where: str) -> str:
    return f"{where}: found no Workflow, template, CronWorkflow or WorkflowEventBinding"


def _by_use(report: Report) -> list[tuple[str, list[str]]]:
    return sorted(report.features.items(), key=lambda row: (-len(row[1]), row[0]))


def _feature_table(report: Report) -> Iterator[str]:
    if report.features:
        width = max(map(len, report.features))
        yield "\nUnsupported features, by the number of manifests that use them:"
        for feature, files in _by_use(report):
            yield f"  {len(files):>4}  {feature:<{width}}  first in {safe(files[0])}"
        yield ""


def _totals(report: Report) -> str:
    invalid = report.manifests - report.passed - report.only_unsupported
    verdicts = {"ok": report.passed, "unsupported": report.only_unsupported, "invalid": invalid}
    checked = f"{_counted(report.manifests, 'manifest')} checked"
    if report.manifests:
        checked += ": " + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items() if count)
    besides = (
        (report.count("warning"), "warning", ""),
        (report.count("unreadable"), "file", " unreadable"),
        (report.skipped, "other document", " skipped"),
    )
    return "; ".join([checked, *(_counted(count, noun) + what for count, noun, what in besides if count)])


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _as_json(report: Report) -> dict[str, object]:
    return {
        "manifests": report.manifests,
        "ok": report.passed,
        "skipped": report.skipped,
        "problems": [asdict(remark) for remark in report.remarks],
        "features": {feature: list(dict.fromkeys(files)) for feature, files in _by_use(report)},
    }
