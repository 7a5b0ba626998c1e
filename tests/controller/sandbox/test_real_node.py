import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.base_images import busybox_layer
from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.images import Image
from tally_controller.sandbox.plan import NODE_ADDRESS
from tally_controller.sandbox.waiting import wait_until
from tally_schema.reading import read_value
from tally_schema.settings import Entrypoint, load_settings
from tests.support.images import load_stand_ins
from tests.support.object_store import bucket
from tests.support.sandbox_pods import PODS, create_pod, get_pod, output_of, wait_for_phase

pytestmark = pytest.mark.setup

EXECUTOR = f"tallyflow.invalid/executor:{version('tallyflow')}"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    # Longer than a socket's address may be, and with a space.
    directory = tmp_path_factory.mktemp("real") / ("a long name " * 10).strip()
    with Sandbox.up(directory, controller=False, tied=True, audit=True) as sandbox:
        yield sandbox


def shell(sandbox, script, **env):
    done = subprocess.run(
        ["sh", "-ec", script],
        env=os.environ | sandbox.env() | env,
        capture_output=True,
        text=True,
        check=False,
    )
    return (done.stdout + done.stderr).strip()


def test_an_untagged_busybox_runs_with_no_registry(sandbox):
    assert output_of(sandbox, create_pod(sandbox, "/usr/bin/env whoami > /tmp/me; cat /tmp/me")) == "root\n"


def test_the_executor_image_has_its_busybox(sandbox):
    pod = create_pod(sandbox, "/bin/busybox echo here", image=EXECUTOR)
    assert output_of(sandbox, pod) == "here\n"


def test_the_executor_image_runs_our_python_as_any_user_and_cannot_change_it(sandbox):
    program = (
        "import aiohttp, dulwich.repo, jq, obstore, os, tally_controller.lang.expr, tally_executor\n"
        "print(jq.first('.a', {'a': 1}), bool(os.statvfs(tally_executor.__file__).f_flag & os.ST_RDONLY))"
    )
    container = {"command": ["python3", "-Ic", program], "securityContext": {"runAsUser": 65532}}
    assert output_of(sandbox, create_pod(sandbox, image=EXECUTOR, container=container)) == "1 True\n"


def test_a_pods_first_request_starts_the_object_store_that_the_settings_name(sandbox):
    assert not sandbox.log("object-store").exists()
    s3 = load_settings(read_value(sandbox.settings_file.read_text())).artifact_repository["s3"]
    program = (
        "from obstore.store import S3Store\n"
        f"S3Store({s3['bucket']!r}, endpoint='http://{s3['endpoint']}',"
        " client_options={'allow_http': True}).put('from/pod', b'kept')"
    )
    login = {"AWS_ACCESS_KEY_ID": s3["accessKeySecret"], "AWS_SECRET_ACCESS_KEY": s3["secretKeySecret"]}
    env = [{"name": name, "valueFrom": {"secretKeyRef": key}} for name, key in login.items()]
    pod = create_pod(sandbox, image=EXECUTOR, container={"command": ["python3", "-c", program], "env": env})
    assert output_of(sandbox, pod) == ""
    assert bucket(sandbox).get("from/pod").bytes() == b"kept"


def test_a_claim_keeps_its_files_from_pod_to_pod_and_loses_them_when_deleted(sandbox):
    claims = "/api/v1/namespaces/default/persistentvolumeclaims"
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    sandbox.request("POST", claims, {"metadata": {"name": "work"}, "spec": spec})
    volumes = [{"name": "work", "persistentVolumeClaim": {"claimName": "work"}}]
    container = {"volumeMounts": [{"name": "work", "mountPath": "/w"}], "securityContext": {"runAsUser": 7}}
    for expected in ("x\n", "x\nx\n"):
        pod = create_pod(sandbox, "echo x >> /w/f; cat /w/f", container=container, spec={"volumes": volumes})
        assert output_of(sandbox, pod) == expected
        sandbox.request("DELETE", f"{PODS}/{pod}")
    (volume,) = sandbox.request("GET", "/api/v1/persistentvolumes")["items"]
    sandbox.request("DELETE", f"{claims}/work")
    wait_until(lambda: not sandbox.request("GET", "/api/v1/persistentvolumes")["items"], "the volume to go")
    assert not os.path.exists(volume["spec"]["local"]["path"])


@pytest.mark.parametrize("image", ["absent", "registry.invalid/team/absent:1"])
def test_a_missing_image_names_the_flag_that_would_pull_it(sandbox, image):
    pod = create_pod(sandbox, image=image)
    wait_until(lambda: "ErrImagePull" in str(get_pod(sandbox, pod)["status"]), "the pull to fail")
    message = get_pod(sandbox, pod)["status"]["containerStatuses"][0]["state"]["waiting"]["message"]
    assert "offline" in message
    assert "--online" in message
    sandbox.request("DELETE", f"{PODS}/{pod}")


def test_the_network_has_no_way_out(sandbox):
    table = subprocess.check_output(sandbox.enter(["cat", "/proc/net/route"]), text=True).splitlines()[1:]
    interface_and_destination = {tuple(route.split()[:2]) for route in table}
    assert interface_and_destination == {("cni0", "0000580A"), ("cni0", "0000600A")}
    assert load_settings(read_value(sandbox.settings_file.read_text())).image_registries == ()


def test_pods_reach_each_other_by_the_name_of_a_service(sandbox):
    create_pod(sandbox, "echo served > /tmp/page; exec httpd -f -h /tmp", labels={"app": "web"})
    service = {"metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}
    sandbox.request("POST", "/api/v1/namespaces/default/services", service)
    client = create_pod(sandbox, "until timeout 2 wget -qO- http://web/page 2>/dev/null; do sleep 0.2; done")
    assert output_of(sandbox, client).endswith("served\n")


def test_the_kubelet_refuses_a_caller_with_no_certificate(sandbox):
    ask = (
        "import http.client, ssl\n"
        f"tls = ssl.create_default_context(cafile={str(sandbox.directory / 'ca.crt')!r})\n"
        f"kubelet = http.client.HTTPSConnection({NODE_ADDRESS!r}, 10250, context=tls)\n"
        "kubelet.request('GET', '/healthz'); print(kubelet.getresponse().status)"
    )
    assert subprocess.check_output(sandbox.enter([sys.executable, "-c", ask]), text=True) == "401\n"


def test_kubectl_and_psql_work_from_the_users_shell(sandbox):
    assert shell(sandbox, "kubectl get crd workflows.argoproj.io -o name").endswith("/workflows.argoproj.io")
    assert shell(sandbox, 'psql "$TALLY_DATABASE_URL" -Atc "select current_user"') == "tally"


def test_the_database_is_reachable_at_its_address_for_pods(sandbox):
    psql = sandbox.enter(["psql", sandbox.pod_database_url, "-Atc", "select 6 * 7"])
    assert subprocess.check_output(psql, env=os.environ | sandbox.env(), text=True) == "42\n"


def test_a_service_accounts_kubeconfig_has_only_its_rights(sandbox):
    kubeconfig = str(sandbox.kubeconfig_for("default", "default"))
    refusal = shell(sandbox, "kubectl get pods", KUBECONFIG=kubeconfig)
    assert 'User "system:serviceaccount:default:default" cannot list' in refusal
    with pytest.raises(SandboxError, match='"absent" not found'):
        sandbox.kubeconfig_for("default", "absent")


def test_loading_a_tag_again_replaces_its_image_whatever_the_pull_policy(sandbox, tmp_path):
    for word in ("old", "new"):
        image = Image(tags=("registry.invalid/say:1",), layers=(busybox_layer(),), cmd=("echo", word))
        assert sandbox.load_image(image.save(tmp_path / "image.tar")) == ["registry.invalid/say:1"]
        pods = [
            create_pod(sandbox, image=image.tags[0], container={"imagePullPolicy": policy})
            for policy in ("Never", "Always")
        ]
        assert [output_of(sandbox, pod) for pod in pods] == [f"{word}\n"] * 2


def test_the_stand_ins_behave_like_the_images_they_stand_for(sandbox):
    load_stand_ins(sandbox)
    files = "/argosay echo hi /tmp/a/b && /argosay assert_contains /tmp/a/b hi"
    expected = {
        create_pod(sandbox, image="argoproj/argosay:v2"): "hello argo\n",
        create_pod(sandbox, files, image="argoproj/argosay:v2"): "hi\n",
        create_pod(sandbox, "cowsay moo | head -n 1", image="argoproj/argosay:v1"): "< moo >\n",
        create_pod(sandbox, "bash -c 'echo $((1 + 1))'", image="alpine"): "2\n",
        create_pod(sandbox, "python -c 'print(2 ** 5)'", image="python:alpine3.23"): "32\n",
    }
    assert {pod: output_of(sandbox, pod) for pod in expected} == expected
    images = load_settings(read_value(sandbox.settings_file.read_text())).images
    assert images["argoproj/argosay:v2"] == Entrypoint(entrypoint=("/argosay",))
    assert images["busybox"] == Entrypoint(cmd=("sh",))


def test_the_audit_log_holds_pods_and_workflows_alone(sandbox):
    pod = create_pod(sandbox, "true")
    wait_for_phase(sandbox, pod, "Succeeded")
    complete_lines = sandbox.audit_log.read_text().split("\n")[:-1]
    events = [json.loads(line) for line in complete_lines]
    assert {event["objectRef"]["resource"] for event in events} <= {"pods", "workflows"}
    assert any(event["verb"] == "create" and event["objectRef"].get("name") == pod for event in events)


@pytest.mark.parametrize("component", ["apiserver", "etcd"])
def test_pods_and_addresses_survive_a_restart(sandbox, component):
    pod = create_pod(sandbox, "echo $HOSTNAME")
    sandbox.restart(component)
    assert get_pod(sandbox, pod)["metadata"]["name"] == pod
    assert output_of(sandbox, pod) == f"{pod}\n"


def test_postgres_keeps_its_rows_and_its_address_across_a_stop(sandbox):
    psql = 'psql "$TALLY_DATABASE_URL" -Atc '
    shell(sandbox, psql + '"create table kept as select 7 as n"')
    sandbox.stop("postgres", kill=True)
    assert "Connection refused" in shell(sandbox, psql + '"table kept"')
    sandbox.start("postgres")
    assert shell(sandbox, psql + '"table kept"') == "7"
