"""Small specs to build tests from."""

SANDBOX = "sandbox.tallyflow.dev/"


def shell(name, command="true", *, inputs=(), **fields):
    template = {"name": name, "container": {"image": "busybox", "command": ["sh", "-c", command]}, **fields}
    return template | ({"inputs": {"parameters": [{"name": each} for each in inputs]}} if inputs else {})


def simulated_step(name, *, seconds=0, exit_code=0, hold=False, **fields):
    """A template whose pod the simulated node moves as asked."""
    annotations = {f"{SANDBOX}seconds": str(seconds), f"{SANDBOX}exit-code": str(exit_code)}
    annotations |= {f"{SANDBOX}hold": "true"} if hold else {}
    return shell(name, metadata={"annotations": annotations}, **fields)


def spec(*templates, **fields):
    """The first template is the entrypoint."""
    return {"entrypoint": templates[0]["name"], "templates": list(templates), **fields}


def call(name, template="work", *, arguments=None, **fields):
    given = (
        {"arguments": {"parameters": [{"name": k, "value": v} for k, v in arguments.items()]}}
        if arguments
        else {}
    )
    return {"name": name, "template": template, **given, **fields}


def steps(*groups, name="main", **fields):
    return {
        "name": name,
        "steps": [group if isinstance(group, list) else [group] for group in groups],
        **fields,
    }


def dag(*tasks, name="main", **fields):
    return {"name": name, "dag": {"tasks": list(tasks)}, **fields}


def diamond(work=None, middle=None):
    """a, then b and c, then d."""
    tasks = (
        call("a"),
        call("b", "middle", dependencies=["a"]),
        call("c", "middle", dependencies=["a"]),
        call("d", dependencies=["b", "c"]),
    )
    return spec(dag(*tasks), work or shell("work"), middle or shell("middle"))


def fan_out(count, work=None, **fields):
    return spec(steps(call("work", withSequence={"count": str(count)})), work or shell("work"), **fields)
