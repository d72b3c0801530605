"""The libraries that a sentence names. Pure."""

import re
from collections.abc import Iterator

from supervisor.stack.findings import Finding
from supervisor.stack.libraries import PLAIN_WORDS, Libraries

_BETWEEN_ITEMS = re.compile(r"[,;\n()]|\.(?:\s|$)|\s[&+/]\s|\b(?:and|with|plus|using|on|but|for|in)\b", re.IGNORECASE)
_OR = re.compile(r"\bor\b", re.IGNORECASE)
_NEXT_AS_AN_ADVERB = re.compile(r"(?:^|(?<=[.!?]\s))Next,? (?=(?:we|I)\b)")
_NEGATION = re.compile(
    r"(?:\b(?:no|not|neither|nor|without|instead of|rather than|away from)\b|n't\b).*", re.IGNORECASE
)
_FILLER = re.compile(
    r"\b(?:an?|the|we|i|our|my|it|is|are|use[sd]?|app|api|site|project|stack|backend|frontend|built|written|some|also"
    r"|tests?|styling|state|database|auth|server|client|monorepo|v?\d[\d.x]*)\b",
    re.IGNORECASE,
)
_VERSION = re.compile(r"\s+v?(\d{1,3})\b")


def named_in(text: str, libraries: Libraries, *, lists_libraries: bool) -> list[Finding]:
    """Where the text ``lists_libraries``, an item that we do not know is an absent one, and not just words."""
    skills: dict[str, dict[str, None]] = {}
    for library in libraries:
        for word in library.words:
            skills.setdefault(word.casefold(), {})[library.skill.id] = None
    either = "|".join(map(re.escape, sorted(skills, key=len, reverse=True))) or "(?!)"
    names = re.compile(rf"(?<![\w@.-])(?:{either})(?![\w-])", re.IGNORECASE)
    findings = []
    for item in _items(text):
        matches = list(_names_in(item, names, lists_libraries))
        for match in matches:
            best, *others = skills[match[0].casefold()]
            version = _VERSION.match(item, match.end())
            major = int(version[1]) if version else None
            findings.append(Finding(match[0], None, best, others, evidence=["your words"], major=major))
        if lists_libraries and not matches and (rest := " ".join(_FILLER.sub("", item).split())):
            findings.append(Finding(rest, None, evidence=["your words"]))
    return findings


def _items(text: str) -> Iterator[str]:
    for clause in _BETWEEN_ITEMS.split(_NEXT_AS_AN_ADVERB.sub("", text)):
        # The negation goes first, since "no Redux or MobX" rules out both.
        yield from filter(None, map(str.strip, _OR.split(_NEGATION.sub("", clause))))


def _names_in(item: str, names: re.Pattern[str], lists_libraries: bool) -> Iterator[re.Match[str]]:
    for match in names.finditer(item):
        is_alone = lists_libraries and _FILLER.sub("", item).strip() == match[0]
        is_acronym = match[0] == "AI"  # also the name of a package
        if not is_acronym and (is_alone or match[0] not in PLAIN_WORDS):
            yield match
