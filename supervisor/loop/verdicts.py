"""A review's verdict: reading one, and the report that files one. Pure."""

import re
from collections.abc import Sequence
from enum import StrEnum

from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Json

_VERDICT_LINE = re.compile(
    r"^[\s*_#>`]*VERDICT[*_]*:[\s*_`]*(APPROVE|REJECT)(?:E?D)?\b[*_`.]*", re.MULTILINE | re.IGNORECASE
)


class Verdict(StrEnum):
    APPROVE = "APPROVE"
    REJECT = "REJECT"


def read_verdict(text: str) -> Verdict | None:
    """A text with no verdict, or with both, has none: doubt is never an approval."""
    found = {word.upper() for word in _VERDICT_LINE.findall(text)}
    return Verdict(found.pop()) if len(found) == 1 else None


def findings_of(text: str) -> str:
    return _VERDICT_LINE.sub("", text).strip()


def review_report(verdict: Verdict, findings: str, criteria: Sequence[str], evidence: Sequence[Json]) -> Json:
    """A report with an unmet item could never be closed, so a rejection has its findings in the conclusion alone."""
    texts = criteria if verdict == Verdict.APPROVE and criteria else ["The work was reviewed."]
    return {
        "conclusion": printable(f"VERDICT: {verdict}\n{findings}"),
        "acceptance": [{"text": text, "status": "met", "note": "By this review: evidence[1]"} for text in texts],
        "evidence": list(evidence),
    }
