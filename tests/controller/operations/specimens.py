"""Workflows to operate on."""

from tests.support.manifests import call, shell, simulated_step, spec, steps


def flaky(**fields):
    """`first` succeeds, `second` exits with the parameter `code`, and `third` follows."""
    risky = simulated_step("risky", exit_code="{{workflow.parameters.code}}")
    main = steps(call("first"), call("second", "risky"), call("third"))
    return spec(
        main, shell("work"), risky, arguments={"parameters": [{"name": "code", "value": "1"}]}, **fields
    )


def gated():
    """Two suspend steps side by side, `eu` and `us`, each with an output to supply."""
    gate = {
        "name": "gate",
        "suspend": {},
        "inputs": {"parameters": [{"name": "region"}]},
        "outputs": {"parameters": [{"name": "verdict", "valueFrom": {"supplied": {}, "default": "none"}}]},
    }
    return spec(steps([call(name, "gate", arguments={"region": name}) for name in ("eu", "us")]), gate)


def held():
    return spec(simulated_step("main", hold=True), shell("tidy"), onExit="tidy")


def steps_run(site, name):
    """The steps that were given a pod, in order, over all the runs of the newest workflow of this name."""
    state = site.state(name)
    scheduled = site.sql(
        "SELECT node_id FROM history.events WHERE workflow_uid = $1 AND type = 'NodeScheduled' ORDER BY seq",
        state.workflow.stream,
    )
    return [state.nodes[row["node_id"]].plan.display_name for row in scheduled]
