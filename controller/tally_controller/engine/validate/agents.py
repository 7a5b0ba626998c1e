"""Checks the bodies of `resource`, `http` and `data` templates."""

from collections.abc import Callable
from typing import Any

from tally_controller.engine.validate.findings import Site
from tally_controller.lang import expr, labels
from tally_controller.lang.errors import LangError
from tally_controller.lang.jsonpath import kubectl
from tally_controller.lang.tags import has_tags
from tally_executor.agents.resource.flags import ACTIONS, PATCH_TYPES, FlagError, parse_flags
from tally_executor.artifacts.contract import unsupported
from tally_schema.manifest import Template
from tally_schema.problems import quote
from tally_schema.reading import NotAnObject, Unreadable, read_bytes

_CONDITIONS = ("successCondition", "failureCondition")
_UNLISTABLE = ("http", "artifactory", "git", "raw", "hdfs", "oss", "plugin")


def check_agent(template: Template, at: Site) -> None:
    """`at` is the template's. Text that holds tags is taken on trust, and checked again once it is filled."""
    if template.resource is not None:
        _check_resource(template, template.resource, at("resource"))
        _check_resource_outputs(template, template.resource.get("action", ""), at("outputs", "parameters"))
    elif template.http is not None:
        _check_http(template.http, at("http"))
    elif template.data is not None:
        _check_data(template.data, at("data"))


def _check_resource(template: Template, body: dict[str, Any], at: Site) -> None:
    action, strategy = body.get("action", ""), body.get("mergeStrategy") or "strategic"
    if strategy not in PATCH_TYPES and not has_tags(strategy) and action == "patch":
        at("mergeStrategy").fail(f"must be one of {', '.join(PATCH_TYPES)}, not {quote(strategy)}")
    for field in _CONDITIONS:
        _check_syntax(labels.parse, body.get(field, ""), at(field))
        if action == "delete" and body.get(field):
            at(field).fail("a delete cannot have conditions")
    if action in ACTIONS:
        _check_manifest(template, body, at)
        try:
            parse_flags(action, body.get("flags", ()), pending="{{")
        except FlagError as error:
            at("flags", error.index).fail(error.reason)
    elif not has_tags(action):
        at("action").refuse(f"must be one of {', '.join(ACTIONS)}, not {quote(action)}")


def _check_manifest(template: Template, body: dict[str, Any], at: Site) -> None:
    manifest, source = body.get("manifest", ""), body.get("manifestFrom")
    if source is not None:
        name = source.get("artifact", {}).get("name", "")
        artifact = next((each for each in template.inputs.artifacts if each.get("name") == name), None)
        if manifest:
            at("manifestFrom").refuse("cannot be used together with manifest")
        elif artifact is None:
            at("manifestFrom", "artifact", "name").refuse(f"there is no input artifact {quote(name)}")
        elif not artifact.get("path"):
            at("manifestFrom", "artifact", "name").fail(f"the input artifact {quote(name)} needs a path")
    elif not manifest:
        if body["action"] not in ("get", "delete"):
            at("manifest").refuse(f"{body['action']} needs manifest or manifestFrom")
        elif not body.get("flags"):
            at("manifest").fail(f"{body['action']} needs a manifest, or flags that name its objects")
    elif not has_tags(manifest):
        try:
            read_bytes(manifest.encode(errors="replace"), "")
        except Unreadable as error:
            if not (isinstance(error, NotAnObject) and body["action"] == "patch"):
                at("manifest").refuse(f"{error.reason}, in its line {error.line}")


def _check_resource_outputs(template: Template, action: str, at: Site) -> None:
    for index, parameter in enumerate(template.outputs.parameters):
        if action == "delete":
            at(index).fail("a delete cannot have outputs")
        elif parameter.value_from and (path := parameter.value_from.json_path):
            field = at(index, "valueFrom", "jsonPath")
            _check_syntax(kubectl.Template, path, field)
            if "{" not in path:
                field.warn(f"gives this very text; for a field's value write {quote('{' + path + '}')}")


def _check_http(body: dict[str, Any], at: Site) -> None:
    url, seconds = body.get("url", ""), body.get("timeoutSeconds")
    if not url.lower().startswith(("http://", "https://")) and not has_tags(url):
        at("url").fail("must start with http:// or https://")
    if isinstance(seconds, int) and seconds <= 0:
        at("timeoutSeconds").fail("must be 1 or more")
    if body.get("body") and body.get("bodyFrom") is not None:
        at("body").warn("has no effect beside bodyFrom")
    for index, header in enumerate(body.get("headers", ())):
        if not header.get("name"):
            at("headers", index, "name").fail("is required")
        if (secret := header.get("valueFrom", {}).get("secretKeyRef")) is not None:
            for field in ("name", "key"):
                if not secret.get(field):
                    at("headers", index, "valueFrom", "secretKeyRef", field).fail("is required")
    _check_syntax(expr.references, body.get("successCondition", ""), at("successCondition"))


def _check_data(body: dict[str, Any], at: Site) -> None:
    source, at_source = body.get("source", {}).get("artifactPaths"), at("source", "artifactPaths")
    if source is None:
        at_source.fail("is required")
    for store in _UNLISTABLE:
        if store in (source or {}):
            at_source(store).fail("cannot be listed; use s3, gcs or azure")
    for path, advice in unsupported(source or {}):
        if path not in _UNLISTABLE:
            at_source(*path.split(".")).fail(f"is not supported; {advice}")
    for index, step in enumerate(body.get("transformation", ())):
        _check_syntax(expr.references, step.get("expression", ""), at("transformation", index, "expression"))


def _check_syntax(parse: Callable[[str], object], text: str, at: Site) -> None:
    if text and not has_tags(text):
        try:
            parse(text)
        except LangError as error:
            at.fail(str(error))
