"""Sprig's regular expressions. The pattern comes first, then the text."""

import re

from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go.regex import BadPattern, compile_regex
from tally_controller.lang.gotext import NilList

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def _must_match(run: Run, pattern: str, text: str) -> bool:
    return compile_regex(pattern, run.budget).search(text, run.budget)


def _match(run: Run, pattern: str, text: str) -> bool:
    try:
        return _must_match(run, pattern, text)
    except BadPattern:
        return False


def _find_all(run: Run, pattern: str, text: str, limit: int) -> list[str]:
    return compile_regex(pattern, run.budget).find_all(text, limit, run.budget) or NilList()


def _split(run: Run, pattern: str, text: str, limit: int) -> list[str]:
    regex = compile_regex(pattern, run.budget)
    return regex.split(text, limit, run.budget) if limit else NilList()


def _replacer(*, literal: bool) -> Function:
    def replace(run: Run, pattern: str, text: str, replacement: str) -> str:
        return compile_regex(pattern, run.budget).replace(text, replacement, run.budget, literal=literal)

    return Function("run string string string", replace)


FUNCTIONS = {
    "regexMatch": Function("run string string", _match),
    "mustRegexMatch": Function("run string string", _must_match),
    "regexFind": Function(
        "run string string", lambda run, pattern, text: "".join(_find_all(run, pattern, text, 1))
    ),
    "regexFindAll": Function("run string string int", _find_all),
    "regexSplit": Function("run string string int", _split),
    "regexReplaceAll": _replacer(literal=False),
    "regexReplaceAllLiteral": _replacer(literal=True),
    "regexQuoteMeta": Function("string", lambda text: _SPECIAL.sub(r"\\\g<0>", text), slow=True),
}
