"""Sets two answers side by side. `allowances.yaml` says what may differ, and why."""

import re
from functools import cache
from pathlib import Path

import msgspec
import yaml

AGREES = "agrees"
REWORDED = "agrees but for wording"
DIFFERS = "differs as documented"
DISAGREES = "DISAGREES"
VERDICTS = (AGREES, REWORDED, DIFFERS, DISAGREES)

_ABSENT = "(absent)"
_ADDRESS = re.compile(r"\b10\.88\.\d+\.\d+")


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Allowance(Entry, frozen=True):
    why: str
    at: list[str]
    """Paths of `facts`, in which `*` stands for any text."""
    gives: dict[str, object] = {}
    """Facts that Tallyflow's answer must have all the same."""

    def covers(self, path):
        return any(re.fullmatch(".*".join(map(re.escape, each.split("*"))), path, re.S) for each in self.at)


class Allowances(Entry, frozen=True):
    varies: Allowance | None = None
    """What chance or the load on the machine decides, so that two runs on Argo could differ as well."""
    differs: Allowance | None = None
    """Where Tallyflow departs from Argo on purpose. It is a fault if it then agrees."""
    left_out: str = ""


class Wording(Entry, frozen=True):
    """Two patterns for a part of a message that each system puts in its own words. One may be empty."""

    about: str
    argo: str = ""
    tallyflow: str = ""


class Rules(Entry, frozen=True):
    wording: list[Wording]
    manifests: dict[str, Allowances]


class Comparison(msgspec.Struct, frozen=True):
    verdict: str
    faults: list[str]
    notes: list[str]


@cache
def rules():
    text = Path(__file__).with_name("allowances.yaml").read_text(encoding="utf-8")
    return msgspec.convert(yaml.safe_load(text), Rules)


def allowances_for(case):
    return rules().manifests.get(case.name, Allowances())


def compare(argo, tallyflow, allowances):
    theirs, ours = facts(argo), facts(tallyflow)
    varies, differs = allowances.varies, allowances.differs
    unequal = _unequal(theirs, ours)
    faults, topics = [], {}
    for path in unequal:
        pair = theirs.get(path, _ABSENT), ours.get(path, _ABSENT)
        if any(each and each.covers(path) for each in (varies, differs)):
            continue
        if path.endswith("message") and (found := _rewordings(*pair)):
            topics |= dict.fromkeys(found)
        else:
            faults.append(f"{path}: Argo {pair[0]!r:.300}, Tallyflow {pair[1]!r:.300}")
    if differs and not any(map(differs.covers, unequal)):
        faults.append(f"no longer differs: {differs.why}")
    for each in filter(None, (varies, differs)):
        faults += [
            f"{path}: wanted {wanted!r}, Tallyflow {ours.get(path, _ABSENT)!r:.300}"
            for path, wanted in each.gives.items()
            if ours.get(path, _ABSENT) != wanted
        ]
    notes = [f"wording: {topic}" for topic in topics]
    notes += [f"{label}: {each.why}" for label, each in (("differs", differs), ("varies", varies)) if each]
    verdict = DISAGREES if faults else DIFFERS if differs else REWORDED if topics else AGREES
    return Comparison(verdict, faults, notes)


def _unequal(theirs, ours):
    """A node that is on one side alone counts once, not again for each of its fields."""
    paths = [path for path in theirs | ours if theirs.get(path, _ABSENT) != ours.get(path, _ABSENT)]
    lone = [path for path in paths if path.endswith(" exists")]
    of_lone = tuple(path.removesuffix("exists") for path in lone)
    return lone + [path for path in paths if not path.startswith(of_lone)]


def _rewordings(theirs, ours):
    """What two messages word differently, or nothing if they also differ in some other way."""
    topics = []
    for rule in rules().wording:
        sides = [
            re.subn(pattern, "", text, count=1, flags=re.S)
            for pattern, text in ((rule.argo, theirs), (rule.tallyflow, ours))
        ]
        if all(matched for _, matched in sides):
            (theirs, _), (ours, _) = sides
            topics.append(rule.about)
    return topics if theirs == ours else []


def facts(answer):
    """Everything that is compared, by path, such as `phase` or `node [0].fan(1:b) outputs.value`.

    A node goes by its name without the workflow's, and the root by `/`. The workflow's UID and pods'
    addresses are masked.
    """
    root = min((node.name for node in answer.nodes), key=len, default="")
    short = {node.id: node.name.removeprefix(root) or "/" for node in answer.nodes}
    found = {
        "phase": answer.phase,
        "message": answer.message,
        "progress": answer.progress,
        "pods": answer.pods,
        **_under("labels.", answer.labels),
        **_under("outputs.", answer.outputs),
    }
    for node in answer.nodes:
        found |= _under(f"node {short[node.id]} ", _node_facts(node, short))
    return {
        path: _ADDRESS.sub("<ip>", value.replace(answer.uid, "<uid>")) if isinstance(value, str) else value
        for path, value in found.items()
    }


def _node_facts(node, short):
    """`children` are sorted, since their order is that in which pods happened to end."""
    return {
        "exists": True,
        "id": node.id,
        "displayName": node.display_name,
        "type": node.type,
        "phase": node.phase,
        "template": node.template,
        "boundary": short.get(node.boundary, node.boundary),
        "children": sorted(short.get(each, each) for each in node.children),
        "message": node.message,
        "result": node.result,
        "exitCode": node.exit_code,
        **_under("inputs.", node.inputs),
        **_under("outputs.", node.outputs),
        **_under("artifacts.", node.artifacts),
    }


def _under(prefix, values):
    return {prefix + name: value for name, value in values.items()}
