"""Lines of code as HTML, with their syntax coloured and their changed words marked. Pure."""

import functools
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise, takewhile

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token

LONGEST_COLOURED = 500  # characters in a line. A lexer can be very slow on minified code
MOST_PAIRS = 900  # of words. Matching more can take very long, so they are marked as one change
LEAST_ALIKE = 0.5  # below this, the line was replaced and not edited

Span = tuple[int, int]

_WORD = re.compile(r"\w+|\s+|.")
_CLASSES = (
    (Token.Comment.Preproc, "k"),
    (Token.Comment, "c"),
    (Token.Keyword, "k"),
    (Token.Operator.Word, "k"),
    (Token.String, "s"),
    (Token.Literal, "n"),
    (Token.Name.Tag, "k"),
    (Token.Name.Function, "f"),
    (Token.Name.Class, "f"),
    (Token.Generic.Heading, "f"),
    (Token.Generic.Subheading, "f"),
    (Token.Name.Builtin, "n"),
    (Token.Name.Attribute, "n"),
    (Token.Name.Decorator, "n"),
)


@functools.lru_cache(1000)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@functools.cache
def _class_of(token: tuple[str, ...]) -> str:
    return next((name for kind, name in _CLASSES if token[: len(kind)] == kind), "")


def colour_classes(path: str, lines: Sequence[str]) -> list[str]:
    """For each line, a letter or a space for each of its characters. Adjacent lines are read together."""
    short = [line if len(line) <= LONGEST_COLOURED else "" for line in lines]
    text, lexer = "\n".join(short) + "\n", _lexer(path.rpartition("/")[2])
    tokens = lexer.get_tokens_unprocessed(text) if lexer else ()
    letters = "".join((_class_of(token) or " ") * len(value) for _, token, value in tokens)
    starts = accumulate((len(line) + 1 for line in short), initial=0)
    return [letters[start : end - 1] for start, end in pairwise(starts)]


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    if max(len(old), len(new)) > LONGEST_COLOURED:
        return [], []
    words = _WORD.findall(old), _WORD.findall(new)
    before, after = (list(accumulate(map(len, each), initial=0)) for each in words)
    head = _common_start(*words)
    tail = _common_start(*(each[head:][::-1] for each in words))
    middles = [each[head : len(each) - tail] for each in words]
    changes = [(0, len(middles[0]), 0, len(middles[1]))]
    if len(middles[0]) * len(middles[1]) <= MOST_PAIRS:
        changes = [
            each[1:]
            for each in SequenceMatcher(None, middles[0], middles[1], autojunk=False).get_opcodes()
            if each[0] != "equal"
        ]
    gone = [(before[head + start], before[head + end]) for start, end, _, _ in changes]
    come = [(after[head + start], after[head + end]) for _, _, start, end in changes]
    is_edit = sum(end - start for start, end in (*gone, *come)) <= LEAST_ALIKE * (len(old.strip()) + len(new.strip()))
    return (gone, come) if is_edit else ([], [])


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def as_html(line: str, classes: str, changed: Sequence[Span] = ()) -> Markup:
    classes = classes.ljust(len(line))
    for start, end in changed:
        classes = classes[:start] + "*" * (end - start) + classes[end:]
    parts = []
    for run in re.finditer(r" +|\*+|([a-z])\1*", classes):
        letter, text = run[0][0], escape(line[run.start() : run.end()])
        parts.append({" ": text, "*": f"<mark>{text}</mark>"}.get(letter) or f'<b class="{letter}">{text}</b>')
    return Markup("".join(parts))
