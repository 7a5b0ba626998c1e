"""Why a manifest cannot be compared: a feature that Tallyflow lacks, or a need that no sandbox meets."""

import re

from tally_controller.engine.validate import validate
from tally_schema.manifest import decode_spec
from tally_schema.problems import Invalid
from tests.conformance.surroundings import CLAIMS, SECRETS
from tests.support.images import TAGS

_FETCHES = re.compile(r"\b(apk add|pip install|apt-get)\b|https://")
_OTHER_STORES = ("artifactory", "azure", "gcs", "git")


def reasons_to_leave_out(case):
    """Features first. Only a manifest that uses none of them is asked about the rest."""
    return _unsupported_features(case) or _unmet_needs(case)


def _unsupported_features(case):
    """Each object is checked alone, so a template counts in full even if only part of it is called."""
    features = set()
    for body in (case.workflow, *case.supports):
        try:
            problems = validate(decode_spec(body.get("spec", {})), lambda *_: None, submitted=False)
        except Invalid as error:
            problems = error.problems
        features |= {problem.feature for problem in problems if problem.feature}
    return sorted(features)


def _unmet_needs(case):
    secrets = {body["metadata"]["name"] for body in case.supports if body["kind"] == "Secret"}
    commands = [str(text) for field in ("command", "args", "source") for text in case.values_of(field)]
    needs = {
        "another image": any(
            "{{" not in image and {image, f"{image}:latest"}.isdisjoint({"busybox", *TAGS})
            for image in case.values_of("image")
        ),
        "the internet": any(map(_FETCHES.search, commands)),
        "a Secret": not (secrets | SECRETS.keys()).issuperset(case.values_of("secretName")),
        "a PersistentVolumeClaim": not set(CLAIMS).issuperset(case.values_of("claimName")),
        "another store": any(map(case.values_of, _OTHER_STORES)),
        "a ResourceClaim": case.values_of("resourceClaims"),
    }
    return [f"needs {need}" for need, unmet in needs.items() if unmet]
