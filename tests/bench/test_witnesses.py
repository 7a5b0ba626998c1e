"""The soak's count of repeated pods can be other than zero."""

from bench.witnesses import audited_pods, stored_pods
from tests.support.waiting import until


def test_a_name_that_is_used_twice_counts_twice_even_with_no_create_in_the_audit_log(simulated, monkeypatch):
    path = f"/api/v1/namespaces/{simulated.namespace}/pods"
    spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}
    with stored_pods(simulated) as stored:
        for name in ("twice", "once", "twice"):
            simulated.sandbox.request("POST", path, {"metadata": {"name": name}, "spec": spec})
            until(lambda: simulated.pods()[0]["status"]["phase"] == "Succeeded", "the pod to end")
            simulated.sandbox.request("DELETE", f"{path}/{name}")
            until(lambda: not simulated.pods(), "the pod to go")
        assert audited_pods(simulated) == stored() == {"twice": 2, "once": 1}

    of_parts = [each for each in simulated.audited("pods") if "subresource" in each["objectRef"]]
    monkeypatch.setattr(simulated, "audited", lambda resource: of_parts)
    assert audited_pods(simulated) == {"twice": 2, "once": 1}
