"""The real image and chart on a real kubelet."""

import re
from urllib.parse import urlsplit

import pytest

from tally_ledger.shards import SHARDS
from tests.deploy.managed_postgres import ManagedPostgres
from tests.deploy.releases import RESTRICTED_STEPS, Release
from tests.support.databases import new_database, sql
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.waiting import until

# On a new machine the first test also bootstraps a Debian and builds the images.
pytestmark = [pytest.mark.long, pytest.mark.timeout(1500)]


def writing(name, command, *, inputs=(), publish=False):
    """A step whose output parameter `text` is what `command` prints."""
    output = {"name": "text", "valueFrom": {"path": "/tmp/text"}} | ({"globalName": name} if publish else {})
    return shell(name, f"({command}) >/tmp/text", inputs=inputs, outputs={"parameters": [output]})


GREETING = spec(steps(call("greet", "greet")), writing("greet", "echo hello", publish=True))
GATE = writing("gate", "until [ -e /tmp/open ]; do sleep 0.1; done; echo opened")
ASK_AS_THIS_POD = """
import ssl, sys, urllib.request as web
token = open("/var/run/secrets/kubernetes.io/serviceaccount/token").read()
asked = web.Request(sys.argv[1], headers={"Authorization": f"Bearer {token}"})
print(web.urlopen(asked, context=ssl._create_unverified_context()).read().decode())
"""


def relay(length):
    """A chain of steps that each add a number to the text, beside one that waits to be let go."""
    text = "{{{{tasks.{}.outputs.parameters.text}}}}".format
    chain = [call("link0", "link", arguments={"text": "0"})] + [
        call(f"link{n}", "link", arguments={"text": f"{text(f'link{n - 1}')} {n}"}, depends=f"link{n - 1}")
        for n in range(1, length)
    ]
    last = chain[-1]["name"]
    join = call("join", "join", arguments={"text": f"{text(last)} {text('gate')}"}, depends=f"{last} && gate")
    echo = "echo {{inputs.parameters.text}}"
    return spec(
        dag(call("gate", "gate"), *chain, join),
        GATE,
        writing("link", echo, inputs=["text"]),
        writing("join", echo, inputs=["text"], publish=True),
    )


def restarts(pods):
    statuses = (
        pod["status"].get("initContainerStatuses", []) + pod["status"]["containerStatuses"] for pod in pods
    )
    return sum(each["restartCount"] for of_a_pod in statuses for each in of_a_pod)


def names(pods):
    return {pod["metadata"]["name"] for pod in pods}


def doctor(release, flags=""):
    script = f"tally doctor {flags}; echo exit $?"
    return release.kubectl("exec", f"deployment/{release.name}", "--", "sh", "-c", script)


@pytest.fixture(scope="module")
def cluster_wide(real_sandbox, image):
    """Two replicas on an empty database, which both migrate at once."""
    with Release(real_sandbox) as release:
        release.database_url = new_database(real_sandbox.database_url, migrated=False)
        from_pods = urlsplit(real_sandbox.pod_database_url)._replace(path=urlsplit(release.database_url).path)
        release.set_secret("tallyflow-database", uri=from_pods.geturl())
        release.deploy(image=image, settings=RESTRICTED_STEPS | {"instanceID": release.name})
        assert restarts(release.rolled_out()) == 0
        yield release


def test_an_upgrade_in_mid_run_loses_and_repeats_nothing(cluster_wide):
    release, links = cluster_wide, 6
    old = names(release.pods("controller"))
    release.submit("relay", relay(links))
    gate = release.running_pod("relay", "gate")

    release.deploy(podAnnotations={"revision": "2"})
    new = release.rolled_out()
    assert not old & names(new)
    assert release.status("relay")["phase"] == "Running"
    release.kubectl("exec", gate, "-c", "main", "--", "touch", "/tmp/open")

    assert release.outputs("relay") == {"join": "0 1 2 3 4 5 opened"}
    created = release.pods_created("relay")
    assert len(created) == len(set(created)) == links + 2
    recorded = sql(
        release.database_url, "SELECT pod_name, phase FROM history.attempts WHERE workflow_name = 'relay'"
    )
    assert sorted(map(tuple, recorded)) == [(name, "Succeeded") for name in sorted(created)]
    assert restarts(new) == 0
    for pod in release.step_pods("relay"):
        assert pod["spec"]["serviceAccountName"] == "step"
        assert pod["spec"]["initContainers"][0]["image"] == "tallyflow:test"


def test_settings_are_reloaded_and_a_bad_edit_keeps_the_last_good_ones(cluster_wide):
    release = cluster_wide
    before, original = release.pods("controller"), release.values["settings"]
    good = original | {
        "mainContainer": original["mainContainer"] | {"env": [{"name": "WORD", "value": "reloaded"}]}
    }

    def change(settings, expected):
        def counts():
            return [release.kubectl("logs", name).count(expected) for name in sorted(names(before))]

        def logged():
            release.refresh_mounts()
            return all(now > then for now, then in zip(counts(), earlier, strict=True))

        earlier = counts()
        release.deploy(settings=settings)
        until(logged, f"every replica to log {expected!r}")

    change(good, "the settings were reloaded")
    try:
        change(original | {"workflowDefault": {}}, "did you mean")
        release.submit("word", spec(steps(call("say", "say")), writing("say", "echo $WORD", publish=True)))
        assert "did you mean" in doctor(release, "--no-pod")
        assert release.outputs("word") == {"say": "reloaded"}
    finally:
        change(original, "the settings were reloaded")
    after = release.pods("controller")
    assert names(after) == names(before)
    assert restarts(after) == 0


def test_the_doctor_finds_nothing_wrong_from_inside_a_pod(cluster_wide):
    report = doctor(cluster_wide)
    assert report.endswith("exit 0\n"), report
    assert "tallyflow:test" in report


def test_the_service_leads_to_every_replica_s_metrics(cluster_wide):
    scrape = (
        f"for address in $(getent hosts {cluster_wide.name}-metrics | cut -d ' ' -f 1);"
        " do busybox wget -qO- http://$address:8081/metrics; done"
    )

    def shards():
        text = cluster_wide.kubectl(
            "exec", f"deployment/{cluster_wide.name}", "--", "sh", "-c", scrape, check=False
        )
        return [float(each) for each in re.findall(r"^tallyflow_shards_owned\S* (\S+)", text, re.MULTILINE)]

    until(lambda: shards() == [SHARDS / 2] * 2, "each replica to report half of the shards")


def test_the_server_answers_through_its_service(cluster_wide):
    name = cluster_wide.name
    cluster_wide.kubectl("rollout", "status", f"deployment/{name}-server", "--timeout=240s")
    ask = ("exec", f"deployment/{name}", "--", "python", "-c", ASK_AS_THIS_POD)
    url = f"https://{name}-server:2746/api/v1/workflows/{name}"
    assert "WorkflowList" in until(lambda: cluster_wide.kubectl(*ask, url, check=False), "the Service")
    assert {restarts([pod]) for pod in cluster_wide.pods("server")} == {0}


def test_the_image_has_no_root_user_and_nowhere_to_write(cluster_wide):
    def run(script):
        pod = f"deployment/{cluster_wide.name}"
        return cluster_wide.kubectl("exec", pod, "--", "/bin/busybox", "sh", "-c", script).split()

    assert run("id -u") == ["65532"]
    assert run('for d in / /tmp /app "$HOME"; do touch "$d/probe" || echo refused; done') == ["refused"] * 4


def test_a_namespace_s_admin_installs_it_with_roles_alone_on_a_managed_postgres(
    real_sandbox, image, postgres_image
):
    """TLS under a CA, one role to migrate and one to run, and a password that changes."""
    with Release(real_sandbox) as release:
        postgres = ManagedPostgres(release, postgres_image)
        release.kubectl("create", "serviceaccount", "installer")
        everything = {
            "metadata": {"name": "installer"},
            "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
        }
        real_sandbox.request(
            "POST", f"/apis/rbac.authorization.k8s.io/v1/namespaces/{release.namespace}/roles", everything
        )
        release.kubectl(
            "create",
            "rolebinding",
            "installer",
            "--role=installer",
            f"--serviceaccount={release.namespace}:installer",
        )
        release.kubeconfig = real_sandbox.kubeconfig_for(release.namespace, "installer")
        release.deploy(
            major=3,
            image=image,
            server={"enabled": False},
            workflowNamespace=release.namespace,
            settings=RESTRICTED_STEPS,
            database={
                "secret": "runner",
                "migrationSecret": "owner",
                "controllerRole": "runner",
                "ca": {"secret": "ca"},
            },
        )
        before = release.rolled_out()
        release.submit("first", GREETING)
        assert release.outputs("first") == {"greet": "hello"}

        postgres.rotate("runner", "another p@ss/word")
        release.refresh_mounts()
        release.submit("second", GREETING)
        assert release.outputs("second") == {"greet": "hello"}

        assert postgres.sessions() == {"runner|t"}
        after = release.pods("controller")
        assert (names(after), restarts(after)) == (names(before), 0)
        assert "ca.key" not in release.kubectl(
            "exec", min(names(after)), "--", "ls", "/etc/tallyflow/database-ca"
        )
        release.helm("uninstall", release.name, major=3)
        assert not release.pods("controller")


def test_uninstalling_keeps_workflows_and_leaves_no_pod_stuck(real_sandbox, image, postgres_image, tmp_path):
    """With the bundled Postgres, which goes with the release, and whose volume outlives it."""
    with Release(real_sandbox) as release:
        provide_volume(release, tmp_path)
        release.deploy(
            image=image,
            replicas=1,
            server={"enabled": False},
            settings=RESTRICTED_STEPS | {"instanceID": release.name},
            postgres={
                "enabled": True,
                "image": postgres_image,
                "persistence": {"storageClass": release.name},
            },
            networkPolicy={"enabled": True},
        )
        release.rolled_out()
        release.submit("kept", relay(1))
        release.submit("dropped", spec(steps(call("gate", "gate")), GATE))
        gate, dropped = release.running_pod("kept", "gate"), release.running_pod("dropped", "gate")
        assert release.step_pods("dropped")[0]["metadata"]["finalizers"]

        release.helm("uninstall", release.name)

        assert not any(pod["metadata"].get("finalizers") for pod in release.pods())
        release.kubectl("delete", "workflow", "dropped")
        until(lambda: names(release.pods()) == names(release.step_pods("kept")), f"{dropped} and ours to go")
        assert release.name not in release.kubectl("get", "clusterroles,clusterrolebindings,roles,jobs")

        release.kubectl("exec", gate, "-c", "main", "--", "touch", "/tmp/open")
        release.deploy()
        assert release.outputs("kept") == {"join": "0 opened"}
        assert len(release.pods_created("kept")) == 3


def provide_volume(release, folder):
    """The sandbox has no storage class that would."""
    node = {"key": "kubernetes.io/hostname", "operator": "Exists"}
    volume = {
        "storageClassName": release.name,
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [node]}]}},
    }
    body = {"metadata": {"name": release.name}, "spec": volume}
    release.sandbox.request("POST", "/api/v1/persistentvolumes", body)
