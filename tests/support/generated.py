"""Random nested workflows, and what their pods do. The same seed gives the same of both."""

import random

from tests.support.manifests import shell

RESULTS = ("Succeeded", "Failed", "Errored", "Skipped", "Omitted")


def generate(seed, *, depth=3, width=3, outputs=True, contention=False):
    chance = random.Random(seed)
    templates = []

    def often(probability):
        return chance.random() < probability

    def template(depth):
        name = f"t{len(templates)}"
        made = {"name": name}
        templates.append(made)
        kind = chance.choice(["pod", "pod", "suspend"] + ["steps", "dag"] * 2 * bool(depth))
        if kind == "pod":
            made |= shell(name)
            made |= {"timeout": "4s"} if often(0.1) else {}
            if outputs and often(0.3):
                out = {"name": "out", "valueFrom": {"path": "/out"}, "globalName": "out"}
                made["outputs"] = {"parameters": [out]}
        elif kind == "suspend":
            made["suspend"] = {"duration": str(chance.randint(0, 3))}
        else:
            calls = [call(f"c{index}", depth - 1) for index in range(chance.randint(1, width))]
            made |= as_steps(calls) if kind == "steps" else as_dag(calls)
            made |= {"parallelism": chance.randint(1, 2)} if often(0.25) else {}
            made |= {"failFast": True} if often(0.15) else {}
        if contention and kind == "pod" and often(0.15):
            made["daemon"] = True
        elif contention and often(0.2):  # a template is only inside earlier ones, so these cannot deadlock
            made["synchronization"] = {"mutexes": [{"name": name if kind in ("steps", "dag") else "leaf"}]}
        if often(0.2):
            made["retryStrategy"] = {"limit": chance.randint(0, 2), "retryPolicy": "Always"}
            made["retryStrategy"] |= {"backoff": {"duration": "1", "factor": 2}} if often(0.5) else {}
        return name

    def call(name, depth):
        made = {"name": name, "template": template(depth)}
        if often(0.25):
            loops = ({"withSequence": {"count": chance.randint(0, 3)}}, {"withItems": ["a", {"b": 1}]})
            made |= chance.choice([*loops, {"withParam": chance.choice(["[]", "[1, 2]"])}])
        made |= {"when": chance.choice(["1 == 1", "1 == 2"])} if often(0.2) else {}
        return made | hooks()

    def hooks():
        made = {"exit": {"template": template(0)}} if often(0.12) else {}
        made |= {"always": {"template": template(0), "expression": "true"}} if often(0.08) else {}
        return {"hooks": made} if made else {}

    def as_steps(calls):
        groups = []
        for each in calls:
            each.update({"continueOn": {"failed": True}} if often(0.2) else {})
            groups[-1].append(each) if groups and often(0.5) else groups.append([each])
        return {"steps": groups}

    def as_dag(calls):
        for index, each in enumerate(calls):
            earlier = [other["name"] for other in calls[:index] if often(0.5)]
            terms = [f"{name}.{chance.choice(RESULTS)}" if often(0.3) else name for name in earlier]
            each.update({"depends": chance.choice([" && ", " || "]).join(terms)} if terms else {})
        return {"dag": {"tasks": calls}}

    spec = {"entrypoint": template(depth), "templates": templates, **hooks()}
    spec |= {"parallelism": chance.randint(1, 3)} if often(0.3) else {}
    spec |= {"activeDeadlineSeconds": chance.randint(1, 20)} if often(0.15) else {}
    strategies = ["OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess"]
    return spec | ({"podGC": {"strategy": chance.choice(strategies)}} if often(0.3) else {})
