"""What the chart renders, and what the API server makes of it. No pod runs here."""

import json
import secrets
import shutil
import subprocess
import tomllib

import pytest
import yaml
from cyclopts import App

from deploy.render import MANIFESTS, derived_files
from tally_controller.cli.server import server
from tally_controller.kube.preflight import NEEDED
from tally_controller.runtime.options import Options, read_options
from tally_controller.sandbox.tools import conda_tool
from tally_schema.settings import load_settings
from tests.deploy.releases import CHART, Release, helm, render
from tests.support.installation import REPOSITORY, kubectl
from tests.support.waiting import until

EVERY_OPTION = {
    "installCRDs": False,
    "imagePullSecrets": [{"name": "registry"}],
    "postgres": {"enabled": True},
    "env": [{"name": "TALLY_LOG_LEVEL", "value": "debug"}],
    "podLabels": {"team": "data"},
    "podAnnotations": {"note": "true"},
    "serviceAccountAnnotations": {"role": "runner"},
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
    "networkPolicy": {
        "enabled": True,
        "metricsFrom": [{"namespaceSelector": {}}],
        "postgresFrom": [{"podSelector": {}}],
        "serverFrom": [{"namespaceSelector": {}}],
        "serverEgress": [{"ports": [{"port": 9000}]}],
    },
    "dashboard": {"enabled": True},
    "server": {
        "tls": {"secret": "certificate"},
        "artifactHosts": ["minio.storage:9000"],
        "args": ["--max-streams=10"],
        "service": {"type": "NodePort", "annotations": {"note": "true"}},
    },
}

# What only some manifests need, so that the controller starts without it.
FOR_SOME_WORKFLOWS = {
    "rules": [
        {"apiGroups": [group], "resources": [resource], "verbs": verbs.split()}
        for group, resource, verbs in (
            ("argoproj.io", "workflows", "create"),
            ("argoproj.io", "workflows/finalizers", "update"),
            ("argoproj.io", "cronworkflows", "get list watch patch"),
            ("argoproj.io", "cronworkflows/finalizers", "update"),
            ("", "persistentvolumeclaims", "create get patch delete"),
            ("policy", "poddisruptionbudgets", "create get delete"),
        )
    ]
}


def rights(role):
    return {
        (group, resource, verb)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_the_plain_manifests_and_the_crds_have_not_drifted():
    derived = derived_files()
    found = {path: path.read_text() for path in (*derived, *MANIFESTS.iterdir())}
    assert found == derived, "run `make manifests`"


def test_the_chart_has_the_version_of_the_package():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


def test_make_image_builds_the_image_that_the_chart_runs():
    make = ["make", "--silent", "image", "DOCKER=echo", "BASE_IMAGE=mine"]
    asked = subprocess.check_output(make, cwd=REPOSITORY, text=True).strip()
    image = render()["Deployment", "tallyflow"]["spec"]["template"]["spec"]["containers"][0]["image"]
    assert asked == f"build --file deploy/Dockerfile --tag {image} --build-arg BASE_IMAGE=mine ."


def test_only_the_migration_sees_the_owner_and_every_connection_has_the_ca():
    database = {
        "migrationSecret": "owner",
        "controllerRole": "runner",
        "ca": {"configMap": "rds", "key": "pem"},
    }
    pod = render(database=database)["Deployment", "tallyflow"]["spec"]["template"]["spec"]
    volumes = {each["name"]: each for each in pod["volumes"]}
    secret_of = {}
    for container in (*pod["initContainers"], *pod["containers"]):
        env = {each["name"]: each["value"] for each in container["env"]}
        mounted = {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}
        folder, _, file = env["TALLY_DATABASE_CA_FILE"].rpartition("/")
        assert mounted[folder]["configMap"] == {"name": "rds", "items": [{"key": "pem", "path": file}]}
        assert [path for path in mounted if "secret" in mounted[path]] == [env["TALLY_DATABASE_DIR"]]
        secret_of[container["name"]] = mounted[env["TALLY_DATABASE_DIR"]]["secret"]["secretName"]
    assert secret_of == {"migrate": "owner", "grant": "owner", "controller": "tallyflow-database"}


def test_the_server_has_no_rights_and_only_its_own_database_role():
    own = {"database": {"secret": "page", "role": "pager"}, "tls": {"secret": "certificate"}}
    objects = render(server=own, database={"migrationSecret": "owner", "controllerRole": "runner"})
    template = objects["Deployment", "tallyflow-server"]["spec"]["template"]
    pod, service = template["spec"], objects["Service", "tallyflow-server"]["spec"]
    bound = {subject["name"] for each in objects.values() for subject in each.get("subjects", ())}
    assert ("ServiceAccount", pod["serviceAccountName"]) in objects
    assert bound == {"tallyflow"} != {pod["serviceAccountName"]}
    assert {each["secret"]["secretName"] for each in pod["volumes"] if "secret" in each} == {
        "page",
        "certificate",
    }
    [container] = pod["containers"]
    [folder] = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == "tls"]
    assert f"--tls-dir={folder}" in container["args"]
    assert service["selector"].items() <= template["metadata"]["labels"].items()
    assert service["ports"][0]["targetPort"] == container["ports"][0]["name"]
    granting = objects["Deployment", "tallyflow"]["spec"]["template"]["spec"]["initContainers"][-1]
    assert granting["args"] == ["grant", "serve", "pager"]
    assert "migration" in [each["name"] for each in granting["volumeMounts"]]
    assert not any("server" in name for _, name in render(server=own | {"enabled": False}))


def test_the_server_understands_the_flags_that_the_chart_gives_it():
    pod = render(**EVERY_OPTION)["Deployment", "tallyflow-server"]["spec"]["template"]["spec"]
    _, bound, _ = App(default_command=server).parse_args(
        pod["containers"][0]["args"][1:], exit_on_error=False
    )
    assert bound.arguments["address"] == ""
    assert (bound.arguments["artifact_host"], bound.arguments["max_streams"]) == (("minio.storage:9000",), 10)


def test_the_role_holds_what_the_controller_asks_for_and_little_else():
    checked = {
        (resource.group, f"{resource.plural}/{part}".rstrip("/"), verb)
        for (resource, part), verbs in NEEDED.items()
        for verb in verbs
    } | rights(FOR_SOME_WORKFLOWS)
    templates = {("argoproj.io", "clusterworkflowtemplates", "get")}
    assert rights(render()["ClusterRole", "tallyflow"]) == checked | templates
    namespaced = render(workflowNamespace="team", settings={"readPullSecrets": True})
    assert rights(namespaced["Role", "tallyflow"]) == checked | {("", "secrets", "get")}
    assert namespaced["RoleBinding", "tallyflow"]["metadata"]["namespace"] == "team"
    assert namespaced["RoleBinding", "tallyflow"]["subjects"][0]["namespace"] == "ops"


def test_settings_and_variables_reach_the_controller_as_they_were_given():
    given = {
        "instanceID": "007",
        "executor": {"imagePullPolicy": "Always"},
        "imageRegistries": [],
        "readPullSecrets": False,
        "mainContainer": "env: [{name: A, value: b}]",
        "parallelism": 10,
        "namespaceParallelism": "3",
        "resourceRateLimit": {"limit": 0.5, "burst": 2},
        "workflowRestrictions": {"templateReferencing": "Strict"},
        "sharedLockNamespaces": ["shared"],
        "ledgerSpecBytes": 2_000_000,
    }
    digest = f"sha256:{'a' * 64}"
    objects = render(settings=given, image={"digest": digest}, workflowNamespace="123")
    settings = load_settings(objects["ConfigMap", "tallyflow"]["data"])
    assert (settings.instance_id, settings.image_registries, settings.read_pull_secrets) == ("007", (), False)
    assert (settings.parallelism, settings.namespace_parallelism, settings.ledger_spec_bytes) == (
        10,
        3,
        2_000_000,
    )
    assert (settings.resource_rate_limit.limit, settings.shared_lock_namespaces) == (0.5, ("shared",))
    assert settings.executor == {"imagePullPolicy": "Always"}
    assert settings.main_container == {"env": [{"name": "A", "value": "b"}]}
    [container] = objects["Deployment", "tallyflow"]["spec"]["template"]["spec"]["containers"]
    options = read_options({each["name"]: each["value"] for each in container["env"]})
    assert (options.namespace, options.executor_image) == ("123", f"tallyflow@{digest}")
    assert Options().health_address == f":{container['ports'][0]['containerPort']}"


def test_a_key_that_is_left_without_a_value_is_empty():
    """As in a values file where the lines under it are commented out."""

    def values(nothing):
        monitoring = ("serviceMonitor", "prometheusRule")
        return {"settings": nothing, "podLabels": nothing} | {
            key: {"enabled": True, "labels": nothing} for key in monitoring
        }

    assert render(**values(None)) == render(**values({}))
    dashboard = render(dashboard={"enabled": True, "labels": None})["ConfigMap", "tallyflow-dashboard"]
    assert "grafana_dashboard" not in dashboard["metadata"]["labels"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replica": 3}, "replica"),
        ({"replicas": -1}, "replicas"),
        ({"workflowNamespace": "Team A"}, "workflowNamespace"),
        ({"settings": {"readPullSecrets": "false"}}, "readPullSecrets"),
        ({"settings": {"parallelism": -1}}, "parallelism"),
        ({"server": {"database": {"secret": "page"}}}, "set server.database.role"),
        ({"server": {"tls": {"enabled": False, "secret": "certificate"}}}, "keep one"),
        ({"postgres": {"password": "it's"}}, "password"),
        ({"database": {"secret": ""}}, "There is no database"),
        ({"database": {"ca": {"secret": "a", "configMap": "b"}}}, "keep one"),
        ({"database": {"migrationSecret": "owner"}}, "set database.controllerRole"),
        ({"postgres": {"enabled": True}, "database": {"migrationSecret": "owner"}}, "one role and no TLS"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    done = helm("template", CHART, values=values, check=False)
    assert done.returncode != 0
    assert cause in done.stderr


def test_the_service_monitor_finds_the_metrics_and_names_the_job_that_the_rules_expect():
    objects = render(serviceMonitor={"enabled": True}, prometheusRule={"enabled": True})
    monitor, service = objects["ServiceMonitor", "tallyflow"]["spec"], objects["Service", "tallyflow-metrics"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "tallyflow"
    rules = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    assert objects["PrometheusRule", "tallyflow"]["spec"] == rules


def dry_run(release, manifests):
    """Warnings count, since that is how Pod Security objects to a Deployment or a Job."""
    release.kubectl("label", "namespace", release.namespace, "pod-security.kubernetes.io/warn=restricted")
    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    return release.kubectl("create", *flags, "-f", "-", stdin=manifests)


@pytest.mark.parametrize("major", [3, 4])
def test_the_api_server_accepts_every_option_at_the_restricted_level(simulated_sandbox, major):
    helm("lint", "--strict", CHART, values=EVERY_OPTION, major=major)
    with Release(simulated_sandbox) as release:
        created = dry_run(
            release, release.helm("template", "x" * 53, CHART, values=EVERY_OPTION, major=major).stdout
        )
    assert all(kind in created for kind in ("deployment", "statefulset", "job", "networkpolicy"))


def test_the_plain_manifests_take_an_overlay_and_hold_nothing_that_owns_workflows(
    simulated_sandbox, tmp_path
):
    shutil.copytree(MANIFESTS, tmp_path / "base")
    with Release(simulated_sandbox) as release:
        overlay = {"resources": ["base"], "namespace": release.namespace, "namePrefix": f"{release.name}-"}
        (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
        built = subprocess.check_output([conda_tool("kustomize", "kustomize"), "build", tmp_path], text=True)
        assert "deployment" in dry_run(release, built)
    assert not {each["kind"] for each in yaml.safe_load_all(built)} & {
        "CustomResourceDefinition",
        "Namespace",
    }


def test_the_view_and_edit_roles_take_in_ours(simulated_sandbox):
    with Release(simulated_sandbox) as release:
        release.deploy(replicas=0)
        for role in ("view", "edit"):
            release.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")

        def may(user, verb, resource):
            return release.kubectl("auth", "can-i", verb, resource, f"--as={user}", check=False) == "yes\n"

        until(lambda: may("view", "list", "workflows") and may("edit", "create", "workflows"), "aggregation")
        assert not may("view", "create", "workflows")
        assert not may("edit", "update", "clusterworkflowtemplates")


@pytest.mark.parametrize("major", [3, 4])
def test_missing_crds_are_added_and_none_is_overwritten_or_removed(simulated_sandbox, tmp_path, major):
    """Under a group of its own, since other tests use the real one."""
    group = f"{secrets.token_hex(4)}.example"
    chart = shutil.copytree(CHART, tmp_path / "chart")
    for path in chart.rglob("*.yaml"):
        path.write_text(path.read_text().replace("argoproj.io", group).replace("shortNames:", "categories:"))
    theirs, *ours = yaml.safe_load_all((chart / "files" / "crds.yaml").read_text())
    theirs["spec"]["versions"][0]["additionalPrinterColumns"] = [
        {"name": "Theirs", "type": "string", "jsonPath": ".spec.a"}
    ]
    names = [each["metadata"]["name"] for each in (theirs, *ours)]

    def definitions():
        found = json.loads(kubectl(simulated_sandbox, "get", "crd", *names, "--output=json"))["items"]
        return [each["spec"]["versions"] for each in found]

    with Release(simulated_sandbox) as release:
        release.kubectl("apply", "--server-side", "--field-manager=helm", "-f", "-", stdin=json.dumps(theirs))
        try:
            for verb in ("install", "upgrade"):
                release.helm(verb, release.name, chart, values={"replicas": 0}, major=major)
            release.helm("rollback", release.name, "1", major=major)
            release.helm("uninstall", release.name, "--no-hooks", major=major)
            assert definitions() == [each["spec"]["versions"] for each in (theirs, *ours)]
        finally:
            release.kubectl("delete", "crd", *names, "--ignore-not-found")
            # While they are served, `kubectl get workflows` would mean these.
            until(
                lambda: group not in json.dumps(simulated_sandbox.request("GET", "/apis")), "the CRDs to go"
            )
