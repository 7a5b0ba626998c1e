"""Sprig's functions for paths. They work on the text alone and never look at a file."""

import posixpath

from tally_controller.lang.expr.function import Function


def _clean(path: str) -> str:
    # POSIX keeps two leading slashes, and Go does not. Python's version also stops at a NUL.
    parts: list[str] = []
    rooted = path.startswith("/")
    for part in path.split("/"):
        if part == ".." and parts and parts[-1] != "..":
            parts.pop()
        elif part not in ("", ".") and not (part == ".." and rooted):
            parts.append(part)
    return "/" * rooted + "/".join(parts) or "."


def _base(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or ("/" if path else ".")


def _extension(path: str) -> str:
    _, dot, extension = posixpath.basename(path).rpartition(".")
    return dot + extension if dot else ""


FUNCTIONS = {
    "base": Function("string", _base),
    "dir": Function("string", lambda path: _clean(posixpath.dirname(path)), slow=True),
    "clean": Function("string", _clean, slow=True),
    "ext": Function("string", _extension),
    "isAbs": Function("string", lambda path: path.startswith("/")),
}
FUNCTIONS |= {f"os{name[0].upper()}{name[1:]}": function for name, function in FUNCTIONS.items()}
