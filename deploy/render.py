"""`make manifests`: writes the files in deploy/ that are derived from others."""

import re
from importlib.resources import files
from pathlib import Path

from tally_controller.sandbox.tools import conda_tool, run

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "chart"
MANIFESTS = DEPLOY / "manifests"

_NOTICE = "# Written by `make manifests` from {}. Do not edit.\n"
_DOCUMENT = re.compile(r"^---\n# Source: tallyflow/templates/(.+)\n", re.MULTILINE)


def derived_files() -> dict[Path, str]:
    crds = _NOTICE.format("tally_schema.crds") + (files("tally_schema.crds") / "crds.yaml").read_text()
    manifests = {
        name: _NOTICE.format(f"chart/templates/{name}") + "---\n".join(documents)
        for name, documents in _rendered_templates().items()
    }
    manifests["kustomization.yaml"] = (
        _NOTICE.format("the chart")
        + "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
        + f"resources: [{', '.join(sorted(manifests))}]\n"
    )
    return {CHART / "files" / "crds.yaml": crds} | {
        MANIFESTS / name: text for name, text in manifests.items()
    }


def _rendered_templates() -> dict[str, list[str]]:
    helm = conda_tool("kubernetes-helm=4", "helm")
    # With CRDs among them, applying would overwrite Argo's, and deleting would take every workflow along.
    rendered = run(
        [
            helm,
            "template",
            "tallyflow",
            CHART,
            "--namespace=tallyflow",
            "--no-hooks",
            "--set=installCRDs=false",
        ],
        failure="helm cannot render the chart",
    )
    _, *parts = _DOCUMENT.split(rendered)
    templates: dict[str, list[str]] = {}
    for name, document in zip(parts[::2], parts[1::2], strict=True):
        templates.setdefault(name, []).append(document.strip() + "\n")
    return templates


def main() -> None:
    derived = derived_files()
    for path, text in derived.items():
        path.write_text(text)
    for stale in set(MANIFESTS.iterdir()) - derived.keys():
        stale.unlink()


if __name__ == "__main__":
    main()
