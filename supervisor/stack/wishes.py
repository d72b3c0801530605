"""Reading a sentence of intent for surfaces and concerns, by the vocabulary in intents.toml."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)?|[,.;:!?()]")

Phrase = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Topic:
    """A surface or a concern. The data file explains the fields."""

    name: str
    is_surface: bool
    words: Sequence[str]
    domain: str | None = None
    categories: Sequence[str] = ()
    unless_named: Sequence[str] = ()


@dataclass(frozen=True)
class Wishes:
    wanted: Sequence[Topic]
    refused: Sequence[Topic]
    unplaced: Sequence[str]


@dataclass(frozen=True)
class Vocabulary:
    topics: Sequence[Topic]
    phrases: Mapping[Phrase, Sequence[Topic]]
    fillers: Collection[str]
    refusals: Collection[str]
    turns: Collection[str]


@cache
def vocabulary() -> Vocabulary:
    data = tomllib.loads(files("supervisor.stack").joinpath("intents.toml").read_text(encoding="utf-8"))
    topics = [
        Topic(name, kind == "surfaces", **{**fields, "words": fields["words"].split(",")})
        for kind in ("surfaces", "concerns")
        for name, fields in data[kind].items()
    ]
    phrases: dict[Phrase, list[Topic]] = {}
    for topic in topics:
        for phrase in topic.words:
            phrases.setdefault(_stems(phrase), []).append(topic)
    return Vocabulary(topics, phrases, *(set(_stems(data[key])) for key in ("fillers", "refusals", "turns")))


def read_wishes(text: str, known_names: str = "") -> Wishes:
    """The words of ``known_names`` were understood elsewhere, so they are not unplaced."""
    words, known = vocabulary(), _stems(known_names)
    wanted: list[Topic] = []
    refused: list[Topic] = []
    unplaced: list[str] = []
    is_refusing = False
    for word, topics in _phrases(text):
        stem = _stem(word)
        if topics:
            (refused if is_refusing else wanted).extend(topics)
        elif stem in words.refusals:
            is_refusing = True
        elif stem not in words.fillers:
            # Any other word ends a refusal, so "a no-code website" still asks for a website.
            is_refusing = False
            if stem not in words.turns and stem not in known and not stem.isdigit():
                unplaced.append(word)
    return Wishes(
        [topic for topic in dict.fromkeys(wanted) if topic not in refused],
        list(dict.fromkeys(refused)),
        list(dict.fromkeys(unplaced)),
    )


def _phrases(text: str) -> Iterator[tuple[str, Sequence[Topic]]]:
    """Yield the first word and the topics of each phrase. The longest wins, and an unknown word has no topics."""
    phrases, words, stems = vocabulary().phrases, _WORD.findall(text), _stems(text)
    longest, start = max(map(len, phrases)), 0
    while start < len(words):
        length = next((n for n in range(longest, 1, -1) if stems[start : start + n] in phrases), 1)
        yield words[start], phrases.get(stems[start : start + length], ())
        start += length


def _stems(text: str) -> Phrase:
    return tuple(map(_stem, _WORD.findall(text)))


def _stem(word: str) -> str:
    word = re.sub("['’]", "", word.casefold())
    return word.removesuffix("s") if len(word) > 3 else word
