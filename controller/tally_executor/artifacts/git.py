"""A `git` input: a clone with its work tree, through dulwich."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from dulwich import client, config, errors, index, object_store, objects, objectspec
from dulwich.repo import Repo

from tally_executor.artifacts.contract import Moved, NotFoundError, TransferError
from tally_executor.artifacts.secrets import Credentials, public_url
from tally_executor.artifacts.streams import Meter, chunks_of, folder_total
from tally_executor.artifacts.web import basic_login, pool_for, reason_of

_DEEPEST_SUBMODULE = 10
_HEADS, _ORIGIN = "refs/heads/", "refs/remotes/origin/"


def clone(fields: Mapping[str, Any], credentials: Credentials, folder: Path) -> Moved:
    """Measures the work tree's files, since what is in .git differs from one clone to the next."""
    _clone(fields, credentials, folder, _DEEPEST_SUBMODULE)
    files = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if ".git" not in name.parts and not path.is_symlink() and path.is_file():
            with path.open("rb") as file:
                files[str(name)] = Meter(chunks_of(file)).total()
    return folder_total(files)


def _clone(fields: Mapping[str, Any], credentials: Credentials, folder: Path, levels: int) -> None:
    url = fields.get("repo", "")
    if urlsplit(url).scheme not in ("http", "https"):
        raise TransferError(f"git is spoken only over http and https, and not with '{public_url(url)}'")
    if fields.get("singleBranch") and not fields.get("branch"):
        raise TransferError("singleBranch needs a branch")
    folder.mkdir(exist_ok=True)
    with Repo.init(str(folder)) as repo:
        _configure(repo, ("remote", "origin"), url=public_url(url), fetch=_refspecs(fields)[0])
        _fetch(repo, fields, credentials)
        if commit := _choose(repo, fields):
            index.build_index_from_tree(repo.path, repo.index_path(), repo.object_store, commit.tree)
            if levels and not fields.get("disableSubmodules"):
                for path, submodule in _submodules(repo, commit, fields):
                    _clone(submodule, credentials, path, levels - 1)


def _refspecs(fields: Mapping[str, Any]) -> list[str]:
    branch = fields["branch"] if fields.get("singleBranch") else "*"
    specs = [f"+{_HEADS}{branch}:{_ORIGIN}{branch}", *(fields.get("fetch") or ())]
    specs += ["refs/tags/*:refs/tags/*"] if branch == "*" else []
    # With a revision, Argo makes every branch a local one.
    return specs + ([f"{_HEADS}{branch}:{_HEADS}{branch}"] if fields.get("revision") else [])


def _local_names(ref: bytes, specs: list[str]) -> list[bytes]:
    names = []
    for spec in specs:
        source, _, target = spec.removeprefix("+").encode().partition(b":")
        if not ref.endswith(b"^{}") and (
            match := re.fullmatch(re.escape(source).replace(rb"\*", b"(.*)"), ref)
        ):
            names.append((target or source).replace(b"*", b"".join(match.groups())))
    return names


def _fetch(repo: Repo, fields: Mapping[str, Any], credentials: Credentials) -> None:
    url, specs = fields["repo"], _refspecs(fields)
    options = {"cert_reqs": "CERT_NONE"} if fields.get("insecureSkipTLS") else {}
    # Some hosts choose between git and a web page by the agent.
    headers = {"User-Agent": client.default_user_agent_string(), **basic_login(url, fields, credentials)}
    pool = pool_for(url, headers=headers, **options)
    remote, path = client.get_transport_and_path(public_url(url), pool_manager=pool, include_tags=True)

    def wants(refs: Any, depth: int | None = None) -> Any:
        return list({commit for ref, commit in refs.items() if commit and _local_names(ref, specs)})

    try:
        found: Any = remote.fetch(path, repo, determine_wants=wants, depth=fields.get("depth") or None)
    except (client.HTTPUnauthorized, client.HTTPProxyUnauthorized):
        raise TransferError(f"{public_url(url)}: the credentials were refused: 401 Unauthorized") from None
    except errors.NotGitRepository:
        raise NotFoundError(f"{public_url(url)}: no such repository") from None
    except errors.GitProtocolError as error:
        cause = reason_of(error) if error.__cause__ else str(error)
        raise TransferError(credentials.scrub(f"{public_url(url)}: {cause}")) from None
    refs: Any = repo.refs
    for ref, commit in found.refs.items():
        for name in _local_names(ref, [*specs, "refs/tags/*"]):
            if commit and commit in repo.object_store:
                refs[name] = commit
    default = found.symrefs.get(b"HEAD") or f"{_HEADS}master".encode()
    refs.set_symbolic_ref(
        b"HEAD", f"{_HEADS}{fields['branch']}".encode() if fields.get("singleBranch") else default
    )


def _choose(repo: Repo, fields: Mapping[str, Any]) -> objects.Commit | None:
    """Points HEAD at what is to be checked out. An empty repository has nothing."""
    refs: Any = repo.refs
    branch = refs.get_symrefs()[b"HEAD"].decode().removeprefix(_HEADS)
    if (tip := f"{_ORIGIN}{branch}".encode()) in refs:
        refs[b"HEAD"] = refs[tip]
        _configure(repo, ("branch", branch), remote="origin", merge=f"{_HEADS}{branch}")
    elif fields.get("singleBranch"):
        raise TransferError(f"{public_url(fields['repo'])} has no branch '{branch}'")
    elif not fields.get("revision"):
        return None
    revision = fields.get("revision") or "HEAD"
    try:
        # Only the one knows `main~2`, and only the other a short id.
        named = objectspec.parse_object(repo, revision).id if re.search("[~^]", revision) else revision
        commit = objectspec.parse_commit(repo, named)
    except (KeyError, ValueError, objectspec.AmbiguousShortId):
        raise TransferError(f"{public_url(fields['repo'])} has no revision '{revision}'") from None
    if fields.get("revision"):
        Path(repo.controldir(), "HEAD").write_bytes(commit.id + b"\n")
    return commit


def _submodules(
    repo: Repo, commit: objects.Commit, fields: Mapping[str, Any]
) -> list[tuple[Path, dict[str, Any]]]:
    root = Path(repo.path).resolve()
    listing = root / ".gitmodules"
    if listing.is_symlink() or not listing.is_file():
        return []
    with listing.open("rb") as file:
        listed = {
            path: (url, name)
            for path, url, name in config.parse_submodules(config.ConfigFile.from_file(file))
        }
    found = []
    for entry in object_store.iter_tree_contents(repo.object_store, commit.tree):
        if not objects.S_ISGITLINK(entry.mode) or entry.path not in listed:
            continue
        path, (url, name) = root / entry.path.decode(), (each.decode() for each in listed[entry.path])
        if path.resolve() != path or not path.is_dir() or any(path.iterdir()):
            raise TransferError(f"submodule '{name}' has no empty folder of its own in the repository")
        url = urljoin(f"{fields['repo'].rstrip('/')}/", url) if url.startswith(".") else url
        _configure(repo, ("submodule", name), url=public_url(url))
        # The repository chooses its submodules' hosts, so the login goes only to its own.
        shared = (
            ("usernameSecret", "passwordSecret") if urlsplit(url)[:2] == urlsplit(fields["repo"])[:2] else ()
        )
        inherited = {field: fields.get(field) for field in (*shared, "insecureSkipTLS")}
        found.append((path, inherited | {"repo": url, "revision": entry.sha.decode()}))
    return found


def _configure(repo: Repo, section: tuple[str, str], **values: str) -> None:
    settings = repo.get_config()
    for name, value in values.items():
        settings.set(section, name, value)
    settings.write_to_path()
