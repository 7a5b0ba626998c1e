"""Each script has a new interpreter, since the order of imports is what is tested."""

import subprocess
import sys

OURS = "import sys, tally_controller.kube.client\n"


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_no_generated_api_or_model_is_imported():
    imported = printed_by(OURS + "print(*sys.modules)")
    assert "kubernetes_asyncio.config.kube_config" in imported
    assert [name for name in imported if ".client.api." in name or ".client.models." in name] == []


def test_the_whole_library_is_still_there_for_others_in_the_process():
    theirs = (
        "from kubernetes_asyncio import client, watch\n"
        "print(client.CoreV1Api.__name__, client.models.V1Pod(kind='Pod').kind, watch.Watch.__name__)\n"
    )
    assert printed_by(OURS + theirs) == printed_by(theirs + OURS) == ["CoreV1Api", "Pod", "Watch"]
