"""Private keys, tokens and settings files, known by their looks. A warning gives a secret's place, never its value."""

import posixpath
import re
from collections.abc import Iterator
from itertools import filterfalse

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Seen, Sighting, Submission, place
from supervisor.foundation.secrecy import secrets_in
from supervisor.foundation.transport.token import TOKEN_SHAPE
from supervisor.workspace.objects import Window

# Each begins with a literal text, which makes the search many times faster.
_TOKENS = {
    "an AWS access key": (r"AKIA[0-9A-Z]{16}(?<!EXAMPLE)\b",),
    "a GitHub token": (r"gh[pousr]_[A-Za-z0-9]{36,}", r"github_pat_\w{50,}"),
    "a GitLab token": (r"glpat-[\w-]{20,}",),
    "a Slack token": (r"xox[abeprs]-\d{6,}-[A-Za-z0-9-]{10,}",),
    "a model provider's key": (r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|[A-Za-z0-9]{48}\b)",),
    "a Stripe key": (r"sk_live_[A-Za-z0-9]{20,}", r"rk_live_[A-Za-z0-9]{20,}"),
    "a Google API key": (r"AIza[\w-]{35}(?![\w-])",),
    "a package registry's token": (r"npm_[A-Za-z0-9]{36}\b", r"pypi-AgE[\w-]{50,}", r"hf_[A-Za-z]{34}\b"),
    "a board token": (TOKEN_SHAPE.pattern,),
}
_SHAPES = [(name, re.compile(shape.encode())) for name, shapes in _TOKENS.items() for shape in shapes]
_PLACEHOLDER = re.compile(rb"[xX]{8,}")
_STAND_IN_WORD = re.compile(
    r"your\w*|here|(change|replace)(me|this|it)?|placeholder|example|sample|dummy|fake|todo|redacted|x{4,}"
)
# A header alone is no key, since code that reads keys holds it too. Keys of one type share their first line or two.
# The group is atomic and not possessive, since Python 3.11.2 matches `(?:…)*+` wrongly.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?>(?:\s+[\w-]+: [^\n]*+)*)"
    rb"(?:(?:\r?\n\s*|(?:\\r)?\\n)([A-Za-z0-9+/=]+)(?=[\r\n\\])){1,3}"
)
_ENV_FILE = re.compile(r"\.env(?!.*(example|sample|template|dist|default|schema|test))([.~_-].*)?", re.IGNORECASE)
_BACKUP = re.compile(r"(bak|backup|old|orig|save|copy|~)\d*$", re.IGNORECASE)


def is_placeholder(value: str) -> bool:
    """Such as ``your-token-here`` or ``<token>``. A value with anything but plain words in it may be real."""
    words = re.split(r"[ _.-]+", value.lower())
    is_prose = all(re.fullmatch(r"[a-z]{0,16}|x+|\d{1,3}", word) for word in words)
    is_blank = re.fullmatch(r"<[A-Za-z _.-]+>|\{\{[\w .]+\}\}|\*+", value)
    return bool(is_blank or (is_prose and any(map(_STAND_IN_WORD.fullmatch, words))))


def find_secrets(window: Window) -> Iterator[Sighting]:
    def sighting(name: str, offset: int | None, value: bytes = b"") -> Sighting:
        line = None if offset is None else window.line_at(offset)
        return Sighting(Seen.SECRET, window.path, line, name, window.object_id, value.decode(errors="replace"))

    for match in _PRIVATE_KEY.finditer(window.data):
        # The last long line tells this key from another. With none, the header stands for it.
        lines = [line for line in re.split(rb"\s|\\[rn]", match[0]) if len(line) >= 16 and b"-" not in line]
        if not _PLACEHOLDER.fullmatch(match[1] * 8):
            yield sighting(
                "a private key", match.start(), lines[-1] if lines else match[0][: match[0].index(b"-----", 5)]
            )
    for name, shape in _SHAPES:
        for match in shape.finditer(window.data):
            is_own_word = not window.data[max(0, match.start() - 1) : match.start()].isalnum()
            if is_own_word and not (_PLACEHOLDER.search(match[0]) or is_placeholder(match[0].decode())):
                yield sighting(name, match.start(), match[0])
    if window.kind == "blob" and _ENV_FILE.fullmatch(posixpath.basename(window.path)):
        for value in filterfalse(is_placeholder, secrets_in(window.data.decode(errors="replace"))):
            yield sighting("a secret setting", None, value.encode())
        if _BACKUP.search(window.path):
            yield sighting("a copy of private settings", None)


def new_secrets(submission: Submission) -> list[Sighting]:
    """One for each file, unless the file has a warning about one of the user's own secrets."""
    own = {each.object_id for each in submission.seen(Seen.OWN_SECRET)}
    return first_in_each_file(submission, [each for each in submission.seen(Seen.SECRET) if each.object_id not in own])


def first_in_each_file(submission: Submission, sightings: list[Sighting]) -> list[Sighting]:
    firsts: dict[str, Sighting] = {}
    for sighting in sorted(sightings, key=lambda each: not submission.is_in_tip(each)):
        firsts.setdefault(sighting.path, sighting)
    return list(firsts.values())


def where(submission: Submission, sighting: Sighting) -> str:
    if not sighting.path:
        return "A commit's message or a file's name"
    return place(sighting) if submission.is_in_tip(sighting) else f"In an earlier commit, {sighting.path}"


def secrets(submission: Submission) -> Iterator[CardWarning]:
    for secret in new_secrets(submission):
        line = secret.line if submission.is_in_tip(secret) else None
        text = f"{where(submission, secret)} holds what looks like {secret.name}."
        yield CardWarning("secret", text, holds=True, path=secret.path or None, line=line)
