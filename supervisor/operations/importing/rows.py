"""What every format is read into: rows of named fields, and what is wrong with them. Pure."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import one_line
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import ACCEPTANCE_MODES, BUILT_IN_KINDS, PRIORITIES, Json

MAX_CARDS = 1000
MAX_PROBLEMS_SHOWN = 100

Values = dict[str, list[str]]

# What a file, a section or the command line can say for many cards at once.
SHARED_FIELDS = ("dir", "project", "kind", "role", "model", "priority", "accept", "criteria", "verify", "after")
FIELDS = ("title", "body", "id", "run", "status", *SHARED_FIELDS)
LIST_FIELDS = ("criteria", "verify", "after")
CHOICES = {"priority": PRIORITIES, "kind": BUILT_IN_KINDS, "accept": ACCEPTANCE_MODES}
FINISHED_WORDS = ("done", "closed", "completed", "canceled", "cancelled")
_ALIASES = {
    **dict.fromkeys(("task", "summary", "name"), "title"),
    **dict.fromkeys(("description", "details"), "body"),
    **dict.fromkeys(("criterion", "acceptance criteria"), "criteria"),
    **dict.fromkeys(("depends", "depends on"), "after"),
    **dict.fromkeys(("folder", "directory"), "dir"),
    "agent": "kind",
}


@dataclass(frozen=True)
class Former:
    """The title of a card that an item may have become before, and a text that this card's body then holds."""

    title: str
    holding: str = ""


@dataclass(frozen=True)
class Origin:
    """Where in another tool's plan a row comes from."""

    id: str
    feature: str  # what tells this plan from others of its tool, whose titles may be the same
    formers: Sequence[Former]


@dataclass(frozen=True)
class LeftOut:
    line: int
    id: str
    title: str
    why: str


@dataclass(frozen=True)
class Row:
    line: int
    values: Values
    issue: int | None = None  # its number on GitHub
    origin: Origin | None = None

    def text(self, name: str) -> str:
        return next(iter(self.values.get(name, ())), "")

    def problem(self, message: str) -> "Problem":
        """gh prints all of its issues on one line."""
        if self.origin and self.origin.id:
            return Problem(self.line, f"{self.origin.id}: {message}")
        return Problem(self.line, message if self.issue is None else f"Issue #{self.issue}: {message}")

    @property
    def place(self) -> str:
        return (self.origin and self.origin.id) or f"line {self.line}"

    @property
    def is_ticked(self) -> bool:
        return self.text("status").casefold() in FINISHED_WORDS


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    message: str


@dataclass
class Reading:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)  # what was left out, or may not be meant as it was read
    tool: str | None = None  # the other tool whose plan this is
    left_out: list[LeftOut] = field(default_factory=list)  # that plan's items that are no cards
    wants_order: bool = False  # the cards are numbered, and none waits for another

    def add(self, row: Row) -> None:
        self.rows.append(row)
        if len(self.rows) > MAX_CARDS:
            raise BadFile([Problem(row.line, f"One import takes at most {MAX_CARDS:,} cards. Split the file here.")])

    def refuse(self, line: int, message: str) -> None:
        self.problems.append(Problem(line, message))
        if len(self.problems) > MAX_CARDS:
            raise BadFile(self.problems)

    def fields_for(self, line: int, labels: Sequence[str]) -> list[str | None]:
        """The field of each column or key. One that is ignored is noted, and one that looks misspelt is refused."""
        names = field_names(labels)
        for label in (label for label, name in zip(labels, names, strict=True) if label.strip() and not name):
            unused = [name for name in FIELDS if name not in names and name != "status"]
            if meant := get_close_matches(plain(label), unused, n=1, cutoff=0.8):
                self.refuse(line, f"{quoted(label)} is no field. Write {meant[0]!r}, or a name that is less like it.")
            else:
                self.notes.append(Problem(line, f"{quoted(label)} is no field of a card, and is ignored."))
        return names


class BadFile(MeerkatError):
    code = "IMPORT_INVALID"

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        lines = describe(self.problems)
        if len(lines) > MAX_PROBLEMS_SHOWN:
            lines[MAX_PROBLEMS_SHOWN:] = [f"… and {len(lines) - MAX_PROBLEMS_SHOWN} more, which --json lists."]
        super().__init__(
            "\n  ".join(["Nothing was imported. Correct what follows, then import the file again.", *lines])
        )

    def payload(self) -> Json:
        return {**super().payload(), "details": {"problems": list(map(vars, self.problems))}}


@contextmanager
def blaming(rows: Sequence[Row], problems: list[Problem]) -> Iterator[None]:
    """An error inside is these rows' problem, and the check goes on. An outage is no row's fault."""
    try:
        yield
    except BoardUnavailable:
        raise
    except MeerkatError as error:
        problems += [row.problem(error.render()) for row in rows]


def describe(problems: Iterable[Problem]) -> list[str]:
    """Each message once, with all of its lines."""
    lines: dict[str, list[str]] = {}
    for problem in sorted(set(problems)):
        lines.setdefault(problem.message, []).append(str(problem.line))
    return [f"line{'s' * (len(at) > 1)} {', '.join(at)}: {message}" for message, at in lines.items()]


def field_names(labels: Sequence[str]) -> list[str | None]:
    """Beside a column named Title, one named Summary is no second title."""
    bare = list(map(plain, labels))
    aliases = {alias: name for alias, name in _ALIASES.items() if name not in bare or name in LIST_FIELDS}
    return [label if label in FIELDS else aliases.get(label) for label in bare]


def gather(pairs: Iterable[tuple[str | None, str]]) -> Values:
    """A blank value says nothing. A body keeps the indentation of its first line."""
    values: Values = {}
    for name, text in pairs:
        if name and text.strip():
            values.setdefault(name, []).append(text.rstrip().lstrip("\n") if name == "body" else text.strip())
    return values


def with_defaults(values: Values, defaults: Mapping[str, list[str]]) -> Values:
    """A default that would contradict what the card says is not for that card."""
    unwanted: set[str] = set()
    if "dir" in values or "project" in values:
        unwanted |= {"dir", "project"}
    if "run" in values:
        unwanted |= {"kind", "model", "role"}
    if len({each["kind"][0].casefold() for each in (values, defaults) if "kind" in each}) > 1:
        unwanted.add("model")
    return {**{name: value for name, value in defaults.items() if name not in unwanted}, **values}


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def quoted(text: str) -> str:
    return repr(one_line(text, 60))


def plain(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label[:100].casefold()))
