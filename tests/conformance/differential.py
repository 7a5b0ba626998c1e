"""Runs the same manifests on Argo Workflows and on Tallyflow, and compares what each made of them.

    python -m tests.conformance.differential --controller PATH --executor PATH FILE_OR_FOLDER...

Each system gets a sandbox of its own, one after the other, so this needs root. Argo runs only the manifests
that have no answer yet, or that have changed. Exits 0 if nothing disagrees.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import replace

from tally_schema.errors import BadInput, TallyError
from tests.conformance.answers import Shelf
from tests.conformance.argo import running_argo
from tests.conformance.comparison import DISAGREES, VERDICTS, allowances_for, compare
from tests.conformance.corpus import OWN, find_cases
from tests.conformance.eligibility import reasons_to_leave_out
from tests.conformance.replay import replay
from tests.conformance.submitting import create_supports, delete
from tests.conformance.tallyflow import running_tallyflow


def main():
    options = _parser().parse_args()
    try:
        cases, left_out = _choose(options)
        shelf = Shelf(options.answers)
        _record([case for case in cases if not shelf.get(case)], shelf, options)
        if options.record:
            return 0
        verdicts = _compare(cases, shelf, options)
    except TallyError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for reason, names in sorted(left_out.items()):
        print(f"left out, {reason} ({len(names)}): {' '.join(names)}")
    print(f"Of {len(cases)}: " + ", ".join(f"{each}: {verdicts[each]}" for each in VERDICTS))
    return 1 if verdicts[DISAGREES] else 0


def _parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("places", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    add("--controller", type=Path, metavar="PATH", help="Argo's workflow-controller")
    add("--executor", type=Path, metavar="PATH", help="Argo's argoexec, statically linked")
    add(
        "--answers",
        type=Path,
        metavar="DIR",
        help="where Argo's answers are kept, for manifests from elsewhere",
    )
    add("--record", action="store_true", help="only record Argo's answers; delete one to record it again")
    add("--keep", type=Path, metavar="DIR", help="write Tallyflow's answers there too")
    add("--only", action="append", metavar="PATTERN", help="only workflows so named, such as 'retry-*'")
    add("--jobs", type=int, default=4, metavar="N", help="workflows at once (default: %(default)s)")
    return parser


def _choose(options):
    """The cases to run, and the names of the others by the reason."""
    found = [case for place in options.places for case in find_cases(place)]
    found = [case for case in found if any(fnmatch(case.name, each) for each in options.only or "*")]
    if not found:
        raise BadInput("found no Workflow to run")
    if twice := [name for name, count in Counter(case.name for case in found).items() if count > 1]:
        raise BadInput(f"two manifests would both be named {twice[0]}: rename a file, or give it only once")
    if not options.answers and any(case.path.parent != OWN.resolve() for case in found):
        raise BadInput(f"manifests from outside {OWN} need --answers DIR")
    cases, left_out = [], defaultdict(list)
    for case in found:
        if reason := ", ".join(reasons_to_leave_out(case)) or allowances_for(case).left_out:
            left_out[reason].append(case.name)
        else:
            cases.append(case)
    return cases, left_out


def _record(cases, shelf, options):
    if not cases:
        return
    for flag, path in (("--controller", options.controller), ("--executor", options.executor)):
        if not (path and path.is_file()):
            raise BadInput(f"Argo has not answered {cases[0].name} yet, so {flag} must name its binary")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_argo(Path(folder, "argo"), options.controller.resolve(), options.executor) as argo,
    ):
        for case, answer in _answers(argo, cases, options.jobs):
            shelf.put(case, answer)
            print(f"recorded {case.name}: {answer.phase}, pods: {len(answer.pods)}", flush=True)


def _compare(cases, shelf, options):
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as folder, running_tallyflow(Path(folder, "tallyflow")) as tallyflow:
        for case, answer in _answers(tallyflow, cases, options.jobs):
            if options.keep:
                Shelf(options.keep).put(case, answer)
            found = _judge(case, shelf.get(case), answer)
            verdicts[found.verdict] += 1
            print(f"{case.name} {found.verdict}", *found.faults, *found.notes, sep="\n    ", flush=True)
    return verdicts


def _judge(case, argo, tallyflow):
    """What varies between two runs is still checked, by replaying Argo's pods on the engine."""
    allowances = allowances_for(case)
    if allowances.varies:
        replayed = compare(argo, replay(case, argo), replace(allowances, varies=None))
        if replayed.faults:
            return replace(replayed, faults=[f"in a replay, {fault}" for fault in replayed.faults])
    return compare(argo, tallyflow, allowances)


def _answers(system, cases, jobs):
    """Each case with its answer, as they end."""

    def run(case):
        answer = system.answer(case)
        delete(system.sandbox, case)
        return case, answer

    create_supports(system.sandbox, cases)
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(run, case) for case in cases]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
