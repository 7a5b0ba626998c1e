"""What one check found."""

from enum import StrEnum

import msgspec


class Verdict(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"
    SKIP = "skip"


class Finding(msgspec.Struct, frozen=True):
    check: str
    verdict: Verdict
    message: str


def skipped(reason: str, *checks: str) -> list[Finding]:
    return [Finding(check, Verdict.SKIP, reason) for check in checks]
