"""The resource agent, in this process, against the real API server and as a service account."""

import secrets
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.parse import urlsplit

import pytest
import yaml

from tally_controller.sandbox.waiting import wait_until
from tally_executor.agents.orders import AgentError, Output, ResourceOrder
from tally_executor.agents.resource.api import Api
from tally_executor.agents.resource.program import run

WORKFLOW = "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: w}, spec: {entrypoint: %s}}"


def config_map(name, data=None, **metadata):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": data}
    return yaml.safe_dump(body)


class Steps:
    def __init__(self, sandbox, folder, verbs):
        self.sandbox, self.folder, self.namespace = sandbox, folder, f"test-{secrets.token_hex(4)}"
        self.maps = f"/api/v1/namespaces/{self.namespace}/configmaps"
        named = {"metadata": {"name": "step"}}
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.namespace}"
        sandbox.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        sandbox.request("POST", f"/api/v1/namespaces/{self.namespace}/serviceaccounts", named)
        rule = {"apiGroups": ["", "argoproj.io"], "resources": ["configmaps", "workflows"], "verbs": verbs}
        sandbox.request("POST", f"{rbac}/roles", named | {"rules": [rule]})
        binding = {
            "roleRef": {"kind": "Role", "name": "step"},
            "subjects": [{"kind": "ServiceAccount", "name": "step"}],
        }
        sandbox.request("POST", f"{rbac}/rolebindings", named | binding)
        config = yaml.safe_load(sandbox.kubeconfig_for(self.namespace, "step").read_text())
        (folder / "token").write_text(config["users"][0]["user"]["token"])
        server = urlsplit(config["clusters"][0]["cluster"]["server"])
        self.api = Api(server.hostname, server.port, sandbox.directory / "ca.crt", folder / "token")
        wait_until(self._may_read, "the role to take effect")

    def _may_read(self):
        try:
            return self.api.find(f"{self.maps}/none") is None
        except AgentError:
            return False

    def __call__(self, action, manifest="", *flags, read=(), **fields):
        """Gives the value of each JSONPath or jq filter in `read`."""
        outputs = [
            Output(
                name=f"out-{index}",
                file=str(self.folder / str(index)),
                default="none",
                **{"json_path" if text.startswith("{") else "jq_filter": text},
            )
            for index, text in enumerate(read)
        ]
        fields |= {"namespace": self.namespace, "outputs": outputs}
        run(ResourceOrder(action=action, manifest=manifest, flags=list(flags), **fields), self.api)
        return [(self.folder / str(index)).read_text().removesuffix("\n") for index in range(len(read))]

    def names(self):
        listed = self.sandbox.request("GET", self.maps)["items"]
        return [each["metadata"]["name"] for each in listed if each["metadata"]["name"] != "kube-root-ca.crt"]


@pytest.fixture
def step(simulated_sandbox, tmp_path):
    return Steps(simulated_sandbox, tmp_path, ["get", "list", "create", "update", "patch", "delete"])


def test_an_object_is_created_with_its_owner_and_read_by_jsonpath_and_jq(step):
    uid = step("create", WORKFLOW % "a", read=["{.metadata.uid}"])[0]
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "w", "uid": uid}
    manifest = config_map("", {"b": "2", "a": "1\n"}, generateName="made-")
    read = ["{.metadata.name}", "{.data.a}", ".data", ".data.b, .metadata.ownerReferences[0].uid"]
    assert step("create", manifest, owner=owner, read=read) == [
        *step.names(),
        "1\n",
        '{"a":"1\\n","b":"2"}',
        f"2\n{uid}",
    ]


def test_apply_creates_and_then_drops_what_it_no_longer_sets_but_not_what_others_did(step):
    step("apply", config_map("c", {"a": "1", "b": "1"}))
    step.sandbox.request("PATCH", f"{step.maps}/c", {"data": {"a": "theirs", "c": "theirs"}})
    with pytest.raises(AgentError, match="conflict"):
        step("apply", config_map("c", {"a": "2"}), "--server-side")
    assert step("apply", config_map("c", {"a": "2"}), read=["{.data}"]) == ['{"a":"2","c":"theirs"}']


def test_an_account_has_its_own_rights_and_needs_no_more_than_kubectl_does(simulated_sandbox, tmp_path):
    step = Steps(simulated_sandbox, tmp_path, ["get", "create"])
    step("apply", config_map("c"))
    with pytest.raises(AgentError, match=r'Forbidden.*:step" cannot patch'):
        step("apply", config_map("c", {"a": "1"}))
    with pytest.raises(AgentError, match=r'cannot create resource "configmaps" .* "default"'):
        step("create", config_map("c"), "-n", "default")


def test_each_strategy_patches_and_a_custom_resource_is_replaced(step):
    step("create", f"{config_map('c')}---\n{WORKFLOW % 'a'}")
    step("patch", config_map("c", {"a": "1"}))
    step("patch", "data: {b: '2'}", "cm", "c", merge_strategy="merge")
    removal = "[{op: remove, path: /data/a}]"
    assert step("patch", removal, "configmap/c", merge_strategy="json", read=["{.data}"]) == ['{"b":"2"}']
    with pytest.raises(AgentError, match="set mergeStrategy: merge"):
        step("patch", WORKFLOW % "b")
    step("replace", WORKFLOW % "c")
    for word in ("wf", "Workflow", "workflows.argoproj.io", "workflow.v1alpha1.argoproj.io"):
        assert step("get", "", word, "w", read=["{.spec.entrypoint}"]) == ["c"]


def test_delete_takes_what_is_selected_and_forgives_what_is_gone(step):
    step("create", "---\n".join(config_map(name, labels={"keep": str(name == "c")}) for name in "abc"))
    step("delete", "", "configmap", "--selector", "keep=False", "--dry-run=server")
    assert step.names() == ["a", "b", "c"]
    step("delete", "", "configmap", "--selector", "keep=False")
    step("delete", config_map("a"))
    assert step.names() == ["c"]
    assert step("get", config_map("a"), "--ignore-not-found", read=["{.data}"]) == ["none"]
    with pytest.raises(AgentError, match='"a" not found'):
        step("get", config_map("a"))


def test_delete_waits_for_finalizers_as_long_as_it_is_told_to(step):
    step("create", config_map("c", finalizers=["example.test/hold"]))
    with pytest.raises(AgentError, match="configmap/c is still there after 100ms"):
        step("delete", config_map("c"), "--timeout=100ms")
    step("delete", config_map("c"), "--wait=false")
    assert step.names() == ["c"]


def test_conditions_are_awaited_until_one_holds_or_the_object_goes(step):
    conditions = {
        "success_condition": "data.count > 2, data.ok",
        "failure_condition": "data.a=1,data.b in (x, y)",
    }
    with ThreadPoolExecutor() as pool:
        waits = {
            name: pool.submit(step, "create", config_map(name, {"count": "3"}), **conditions)
            for name in "abc"
        }
        wait_until(lambda: step.names() == list(waits), "the objects")
        assert not any(each.done() for each in waits.values())
        step.sandbox.request("PATCH", f"{step.maps}/a", {"data": {"ok": ""}})
        step.sandbox.request("PATCH", f"{step.maps}/b", {"data": {"ok": "", "b": "y"}})
        step.sandbox.request("DELETE", f"{step.maps}/c")
        wait(waits.values(), timeout=60)
        step.sandbox.request("DELETE", step.maps)  # Which ends any that would wait for ever.
    assert [str(each.exception()) for each in waits.values()] == [
        "None",
        "failure condition 'data.b in (x,y)' evaluated true",
        "configmap/c was deleted before its conditions held",
    ]


def test_a_mistake_is_named_and_changes_nothing(step):
    step("create", config_map("kept"))
    new = config_map("new")
    mistakes = {
        "no matches for kind": lambda: step("create", f"{new}---\n{{apiVersion: a.test/v1, kind: B}}"),
        "unknown field": lambda: step("create", f"{new}extra: 1"),
        "name must be text": lambda: step("create", config_map(5)),
        "output parameter 'out-0'": lambda: step("create", new, read=[".a |"]),
        "about one object": lambda: step("create", f"{new}---\n{new}", success_condition="data"),
        "another namespace": lambda: step("create", new, "-nother", owner={"name": "w"}),
        "no object and no selector": lambda: step("delete", "", "cm", "-l", " "),
        "cannot be the name": lambda: step("delete", "", "cm", "kept", ""),
        "name is missing": lambda: step("delete", config_map("")),
        "but not both": lambda: step("delete", config_map("kept"), "--all"),
        "doesn't have a resource type": lambda: step("delete", "", "things", "kept"),
        "cannot read manifestFrom": lambda: step("create", manifest_file=str(step.folder)),
    }
    for reason, mistake in mistakes.items():
        with pytest.raises(AgentError, match=reason):
            mistake()
    assert step.names() == ["kept"]
    step("create", f"{new}extra: 1", "--validate=false")
    assert step.names() == ["kept", "new"]
