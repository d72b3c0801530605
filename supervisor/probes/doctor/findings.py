"""What an examination finds, and how that is put to a reader. Pure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import count


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"  # queued cards would not run


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    message: str
    mend: str | None = None


def ok(check: str, message: str) -> Finding:
    return Finding(check, Level.OK, message)


def warn(check: str, message: str, mend: str) -> Finding:
    return Finding(check, Level.WARN, message, mend)


def fail(check: str, message: str, mend: str) -> Finding:
    return Finding(check, Level.FAIL, message, mend)


def from_error(check: str, error: Exception, mend: str) -> Finding:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MeerkatError):
        return fail(check, error.render(), error.remedy or mend)
    return fail(check, str(error) or type(error).__name__, mend)


@contextmanager
def noting_errors(findings: list[Finding], check: str, mend: str) -> Iterator[None]:
    """The machine may be broken in any way, and one check that cannot be made must not hide the others."""
    try:
        yield
    except Exception as error:
        findings.append(from_error(check, error, mend))


def would_run(findings: Sequence[Finding]) -> bool:
    return all(finding.level != Level.FAIL for finding in findings)


def checklist(findings: Sequence[Finding], *, by_supervisor: bool) -> str:
    lines = [
        "Examined by the running supervisor, in its own environment."
        if by_supervisor
        else "Examined from this shell. A service may have another PATH, other variables and other logins."
    ]
    for finding in findings:
        label = "FAIL" if finding.level == Level.FAIL else finding.level.value
        lines.append(f"{label:<5} {finding.check}: {finding.message}".replace("\n", "\n      "))
        if finding.mend:
            lines.append(f"      mend: {finding.mend}")
    failures, warnings = (sum(finding.level == level for finding in findings) for level in (Level.FAIL, Level.WARN))
    verdict = f"The night would fail: {count(failures, 'problem')}" if failures else "The queue would run"
    return "\n".join([*lines, verdict + (f", with {count(warnings, 'warning')}." if warnings else ".")])
