"""Regular expressions in Go's syntax, which is RE2's, and so in time linear in the text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go.strings import from_bytes, to_bytes
from tally_controller.lang.limits import MAX_PATTERN, Budget

_GROUP_REFERENCE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\})")
_STEPS_PER_MATCH = 8
_STEPS_PER_UNICODE_CLASS = 100


class BadPattern(Fault):
    """The pattern is at fault, and no limit."""


class Regex:
    """Works on bytes, as Go does, so that offsets need no conversion and stray bytes do no harm."""

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.log_errors = False
        options.max_mem = 1 << 20
        try:
            self._compiled = re2.compile(to_bytes(pattern), options)
        except re2.error as error:
            reason = from_bytes(error.args[0]) if isinstance(error.args[0], bytes) else str(error)
            kind = Fault if "too large" in reason else BadPattern
            raise kind(f"error parsing regexp: {shorten(reason)}") from None
        self.size: int = self._compiled.programsize

    def search(self, text: str, budget: Budget) -> bool:
        return next(self._matches(to_bytes(text), budget), None) is not None

    def find_all(self, text: str, limit: int, budget: Budget) -> list[str]:
        return [from_bytes(match.group()) for match in self._matches(to_bytes(text), budget, limit)]

    def split(self, text: str, limit: int, budget: Budget) -> list[str]:
        data, parts = to_bytes(text), list[bytes]()
        if not data:
            return [""] if self._compiled.pattern else []
        start = last_match = 0
        for match in self._matches(data, budget):
            if len(parts) == limit - 1:
                break
            last_match = match.start()
            if match.end() > 0:
                parts.append(data[start:last_match])
            start = match.end()
        if last_match < len(data):
            parts.append(data[start:])
        return [from_bytes(part) for part in parts]

    def replace(self, text: str, replacement: str, budget: Budget, *, literal: bool) -> str:
        """Unless `literal`, `$1`, `${1}` and `$name` in the replacement stand for groups."""
        budget.spend(self._compiled.groups + replacement.count("$"))
        template: list[bytes | int] = [to_bytes(replacement)] if literal else self._template(replacement)
        data, result, start = to_bytes(text), bytearray(), 0
        for match in self._matches(data, budget):
            budget.spend(len(template))
            result += data[start : match.start()]
            for part in template:
                result += part if isinstance(part, bytes) else match.group(part) or b""
                budget.afford(len(result))
            start = match.end()
        return from_bytes(bytes(result) + data[start:])

    def _template(self, replacement: str) -> list[bytes | int]:
        groups = {str(number): number for number in range(self._compiled.groups + 1)}
        groups |= {from_bytes(name): number for name, number in self._compiled.groupindex.items()}
        parts, start = list[bytes | int](), 0
        for reference in _GROUP_REFERENCE.finditer(replacement):
            parts.append(to_bytes(replacement[start : reference.start()]))
            parts.append(b"$" if reference[1] else groups.get(reference[2] or reference[3], b""))
            start = reference.end()
        return [*parts, to_bytes(replacement[start:])]

    def _matches(self, data: bytes, budget: Budget, limit: int = -1) -> Iterator[Any]:
        # Linear is still the text's length times the pattern's, and each search may read to the end.
        budget.spend(self.size * len(data) / 128)
        position, previous_end = 0, -1
        while limit != 0 and position <= len(data):
            budget.spend(_STEPS_PER_MATCH + self._compiled.groups + (len(data) - position) / 2048)
            match = self._compiled.search(data, position)
            if match is None:
                return
            start, end = match.span()
            if end > start or start != previous_end:
                limit -= 1
                yield match
            position = previous_end = end
            if start == end:
                position += 1
                while position < len(data) and data[position] & 0xC0 == 0x80:
                    position += 1


_compiled = lru_cache(maxsize=64)(Regex)


def compile_regex(pattern: str, budget: Budget) -> Regex:
    """Charges as if it were never cached, so that a verdict does not depend on what ran before."""
    if len(pattern) > MAX_PATTERN:
        raise Fault(f"a regular expression is longer than {MAX_PATTERN:,} characters")
    unicode_classes = pattern.count(r"\p") + pattern.count(r"\P")
    budget.spend(len(pattern) / 4 + unicode_classes * _STEPS_PER_UNICODE_CLASS)
    regex = _compiled(pattern)
    budget.spend(regex.size / 4)
    return regex
