"""A review's verdict: reading one, and the report that files one. Pure."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise

from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Json

_VERDICT = r"VERDICT[*_]*:[ \t*_`]*(APPROVE|REJECT)(?:E?D)?\b"
_MENTION = re.compile(_VERDICT, re.IGNORECASE)
_VERDICT_LINE = re.compile(rf"^[\s*_#>`]*{_VERDICT}[*_`.]*", re.MULTILINE | re.IGNORECASE)
_APPROVAL = re.compile(r"VERDICT:\s*APPROVED?\.?", re.IGNORECASE)


class Verdict(StrEnum):
    APPROVE = "APPROVE"
    REJECT = "REJECT"


def read_verdict(text: str) -> Verdict | None:
    """The verdict of a reviewer's message. Doubt is never an approval.

    An approval is a line that holds the verdict alone, plain or bold, outside any quotation, list or code, in a message
    that mentions no other verdict. A rejection grants nothing, so it need only begin a line.
    """
    mentions = [word.upper() for word in _MENTION.findall(text)]
    if set(mentions) == {Verdict.APPROVE}:
        approvals = [line for line in _own_lines(text) if _APPROVAL.fullmatch(line.strip())]
        return Verdict.APPROVE if len(approvals) == len(mentions) else None
    return Verdict.REJECT if {word.upper() for word in _VERDICT_LINE.findall(text)} == {Verdict.REJECT} else None


def _own_lines(text: str) -> Iterator[str]:
    """The lines of a Markdown text's outermost paragraphs, without bold marks. A line above a rule counts too."""
    from markdown_it import MarkdownIt  # slow to import, and most commands read no verdict

    for opening, content in pairwise(MarkdownIt().parse(text)):
        if opening.level == 0 and content.type == "inline" and not opening.markup.startswith("#"):
            line = ""
            for part in content.children or ():
                if part.type in ("softbreak", "hardbreak"):
                    yield line
                    line = ""
                elif part.type not in ("strong_open", "strong_close"):
                    line += part.content if part.type == "text" else part.type  # any other markup spoils the line
            yield line


def findings_of(text: str) -> str:
    return _VERDICT_LINE.sub("", text).strip()


def review_report(verdict: Verdict, findings: str, criteria: Sequence[str], evidence: Sequence[Json]) -> Json:
    """The report that files a verdict. A rejection lists no unmet item, since such a report can never be closed."""
    texts = criteria if verdict == Verdict.APPROVE and criteria else ["The work was reviewed."]
    return {
        "conclusion": printable(f"VERDICT: {verdict}\n{findings}"),
        "acceptance": [{"text": text, "status": "met", "note": "By this review: evidence[1]"} for text in texts],
        "evidence": list(evidence),
    }
