"""The report put into words, once for all formats. Pure. Its strings are plain text, for each format to escape."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopstate.timestamps import from_iso
from supervisor.foundation.text import count, duration, one_line
from supervisor.foundation.vocabulary import CARDS_ARE_STUCK, RUN_COMMAND, Json, no_supervisor
from supervisor.foundation.warning_text import describe_warning, not_in_wait, tally_warnings
from supervisor.loop.board_sync.evidence_text import LISTED_WARNINGS
from supervisor.loop.limits.budget import WARNING_SHARE, Cap
from supervisor.operations.recorded import FROM_RECORDS
from supervisor.operations.report.gathering import BUDGET_DAYS
from supervisor.operations.report.summary import COUNTED_AS
from supervisor.operations.report.survey import NEEDS_USER, Group
from supervisor.operations.triage import describe_collisions

FIRST_LINES = 3
LAST_LINES = 6
LINE_LENGTH = 1000
FIRST_STEP = 'To queue a card, run this in a repository: meerkat add "what you want done"'

# The tones are the theme's classes.
_HEADINGS = {
    Group.QUESTION: ("Questions", "warn"),
    Group.BLOCKED: ("Blocked", "bad"),
    Group.REVIEW: ("To review", "review"),
    Group.DONE: ("Done", "good"),
    Group.UNFINISHED: ("Unfinished", "active"),
    Group.CANCELLED: ("Cancelled", ""),
    Group.WAITING: ("Did not run", ""),
}
_VERDICTS = {
    "approved": ("review approved", "good"),
    "rejected": ("review rejected", "bad"),
    "pending": ("review pending", "active"),
    "no verdict": ("review gave no verdict", "warn"),
}


@dataclass(frozen=True)
class Fact:
    text: str
    tone: str = ""


@dataclass(frozen=True)
class Note:
    text: str  # the only string here that may have several lines
    is_output: bool = False
    tone: str = ""


@dataclass(frozen=True)
class Entry:
    """One card, or all that wait for one reason."""

    cards: Sequence[tuple[str, str]]  # identifier and title
    reason: str = ""
    facts: Sequence[Fact] = ()
    notes: Sequence[Note] = ()
    commands: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    name: str
    heading: str
    tone: str
    tally: str
    entries: Sequence[Entry]
    left_out: str


@dataclass(frozen=True)
class Meter:
    text: str
    share: float
    tone: str


@dataclass(frozen=True)
class Page:
    period: str
    headline: str
    advice: str
    notices: Sequence[str]
    sections: Sequence[Section]
    spent: str
    meters: Sequence[Meter]
    remarks: Sequence[str]


def page_of(report: Json) -> Page:
    counts, spend = report["counts"], report["spend"]
    return Page(
        period=f"{_moment(report['since'])} to {_moment(report['until'])}",
        headline=_headline(report),
        advice=FIRST_STEP if report["board"]["reachable"] and not report["cards"] else "",
        notices=[one_line(notice, LINE_LENGTH) for notice in _notices(report)],
        sections=[section for group in Group if counts[group] for section in _sections(report, group)],
        spent=f"In this period: {spend['text']}." if spend["tokens"] else "No agent reported any use in this period.",
        meters=[meter for day in spend["days"] for meter in _meters(day)],
        remarks=list(_remarks(report)),
    )


def _moment(iso: str) -> str:
    moment = time.localtime(from_iso(iso))
    return time.strftime("%a %d %b %H:%M" if moment.tm_year == time.localtime().tm_year else "%d %b %Y %H:%M", moment)


def _headline(report: Json) -> str:
    if needs := sum(report["counts"][group] for group in NEEDS_USER):
        return "1 card needs you." if needs == 1 else f"{needs:,} cards need you."
    if any(card["is_stuck"] for card in report["cards"]):
        return f"{CARDS_ARE_STUCK}."
    if not report["board"]["reachable"]:
        return "Nothing that is on record here needs you."
    return "No card needs you." if report["cards"] else "Nothing ran, and nothing is queued."


def _notices(report: Json) -> Iterator[str]:
    if not report["board"]["reachable"]:
        yield f"{FROM_RECORDS} {report['board']['error']}"
    if not report["supervisor"]["running"] and report["counts"][Group.UNFINISHED] + report["counts"][Group.WAITING]:
        yield no_supervisor(report.get("start_command", RUN_COMMAND))
    yield from report["holds"]
    yield from report.get("behind", ())


def _sections(report: Json, group: Group) -> list[Section]:
    """The cards to review are parted, if some are clean and some are not."""
    whole = _section(report, group)
    clean = [card for card in report["cards"] if card["group"] == group and card.get("close_look") == []]
    if not 0 < (rest := len(whole.entries) - len(clean)) < len(whole.entries):
        return [whole]
    first = replace(whole, heading=f"To review: look closely ({rest:,})", entries=whole.entries[:rest], left_out="")
    heading, tally = f"To review: clean ({len(clean):,})", f"{len(clean):,} of them clean"
    return [first, Section("clean", heading, "good", tally, whole.entries[rest:], whole.left_out)]


def _section(report: Json, group: Group) -> Section:
    cards, total = [card for card in report["cards"] if card["group"] == group], report["counts"][group]
    heading, tone = _HEADINGS[group]
    entries = _by_reason(cards) if group == Group.WAITING else [_entry(card) for card in cards]
    more = total - len(cards)
    left_out = f"{more:,} more left out. List them with: meerkat status --all" if more else ""
    return Section(group, f"{heading} ({total:,})", tone, f"{total:,} {COUNTED_AS[group]}", entries, left_out)


def _head(card: Json) -> tuple[str, str]:
    return one_line(card["identifier"]), one_line(card["title"])


def _why(card: Json) -> tuple[list[str], list[str]]:
    """The lines of the card's wait, and of any output that goes with it. Its remedy is among the card's commands."""
    wait = card.get("wait") or {"text": card["waiting"] or "", "detail": None}
    return wait["text"].splitlines(), (wait["detail"] or "").splitlines()


def _by_reason(cards: list[Json]) -> list[Entry]:
    alike: dict[tuple[str, ...], list[tuple[str, str]]] = {}
    for card in cards:
        text, output = _why(card)
        alike.setdefault((*(text or ["It is about to go on."]), *output), []).append(_head(card))
    return [
        Entry(heads, one_line(reason, LINE_LENGTH), notes=_notes(output, is_output=True))
        for (reason, *output), heads in alike.items()
    ]


def _entry(card: Json) -> Entry:
    text, output = _why(card)
    warnings = card.get("warnings", [])
    tone = "bad" if any(each.get("repeats_waiting") for each in warnings) else ""
    notes = [*_notes(text, tone=tone), *_notes(output, is_output=True), *_warning_notes(not_in_wait(warnings))]
    notes += [*_notes(describe_collisions(card), tone="warn"), *_notes(card.get("remarks", []))]
    if card.get("plan"):
        notes += _notes([f"{number}. {each['title']}" for number, each in enumerate(card["plan"], 1)])
    elif card.get("answer"):
        notes += _notes(f"The answer: {card['answer']}".splitlines())
    elif card.get("summary") and card["group"] != Group.BLOCKED:
        notes += _notes(f"The agent says: {card['summary']}".splitlines())
    if card["findings"] and card["group"] == Group.REVIEW:
        notes += _notes(f"The reviewer says: {card['findings']}".splitlines())
    commands = [one_line(command, LINE_LENGTH) for command in card["commands"]]
    return Entry([_head(card)], facts=list(_facts(card)), notes=notes, commands=commands)


def _warning_notes(warnings: Sequence[Json]) -> Iterator[Note]:
    for warning in warnings[:LISTED_WARNINGS]:
        yield from _notes(describe_warning(warning).splitlines(), tone="bad" if warning["holds"] else "warn")
    if rest := warnings[LISTED_WARNINGS:]:
        yield Note(f"`meerkat show` lists {count(len(rest), 'more warning')}.")


def _notes(lines: Sequence[str], *, is_output: bool = False, tone: str = "") -> list[Note]:
    """A long text loses its middle, since a conclusion tends to come first or last."""
    if len(middle := lines[FIRST_LINES:-LAST_LINES]) > FIRST_LINES:
        lines = [*lines[:FIRST_LINES], f"… {len(middle):,} lines left out …", *lines[-LAST_LINES:]]
    text = "\n".join(line if len(line) <= LINE_LENGTH else f"{line[:LINE_LENGTH]}…" for line in lines).strip("\n")
    return [Note(text, is_output, tone)] if text.strip() else []


def _facts(card: Json) -> Iterator[Fact]:
    if card["phase"] and card["group"] == Group.UNFINISHED and not card["waiting"]:
        yield Fact(f"running ({card['phase']})", "active")
    if card["stage"] in ("accepted", "landing"):
        yield Fact(card["stage"], "active")
    if card.get("rival"):
        yield Fact(f"a try by {one_line(card['rival'])}")
    if card["branch"]:
        yield Fact(one_line(card["branch"]))
    if pull := card.get("pull_request"):
        tone = {"passed": "good", "failed": "bad"}.get(pull["ci"], "") if pull["state"] == "open" else ""
        yield Fact(f"{one_line(pull['url'], LINE_LENGTH)} ({pull['text']})", tone)
    if card["diff_fault"]:
        yield Fact(card["diff_fault"], "bad")
    if diff := card["diff"]:
        size = f"{count(diff['files'], 'file')}, +{diff['added']:,} −{diff['removed']:,}"
        yield Fact(size if diff["files"] else "nothing committed")
    if "large" in card.get("close_look", ()):
        yield Fact("large", "warn")
    if card.get("builds_on"):
        yield Fact(f"builds on {one_line(', '.join(card['builds_on']))}")
    if checks := card["checks"]:
        yield {
            "passed": Fact(f"{count(checks['passed'], 'check')} passed", "good"),
            "failed": Fact(f"check {checks['passed'] + 1} of {checks['total']} failed", "bad"),
            "unchecked": Fact("unchecked", "warn"),
        }[checks["outcome"]]
    if warnings := card.get("warnings"):
        yield Fact(tally_warnings(warnings), "bad" if any(each["holds"] for each in warnings) else "warn")
    if card["verdict"]:
        yield Fact(*_VERDICTS[card["verdict"]])
    if card["seconds"] is not None:
        yield Fact(duration(card["seconds"]))
    if (spend := card["spend"])["tokens"]:
        # Where there is a price, the count of tokens would only crowd the line.
        yield Fact(spend.get("cost_text") or spend["text"])


def _meters(day: Json) -> Iterator[Meter]:
    name = f"Day from {_moment(day['since'])}"
    if not day["caps"]:
        yield Meter(f"{name}: {day['text']}, with no cap", 0, "")
    for cap in (Cap(**fields) for fields in day["caps"]):
        share = min(1, cap.used / cap.limit) if cap.limit else 1
        text = str(cap)
        if cap.is_in_dollars and day["cost_usd"] is None:
            text = f"unpriced, so not counted against {cap.amount(cap.limit)} ({cap.key})"
        elif cap.is_in_dollars and (labels := _cost_labels(day)):
            text += f", {labels}"
        yield Meter(f"{name}: {text}", share, "bad" if cap.is_reached else "warn" if share >= WARNING_SHARE else "good")


def _cost_labels(day: Json) -> str:
    shares = {"estimated": day["estimated_usd"], "notional": day["notional_usd"]}
    labels = [word if usd >= day["cost_usd"] else f"partly {word}" for word, usd in shares.items() if usd]
    return ", ".join([*labels, "unpriced runs not counted"] if day["unpriced_tokens"] else labels)


def _remarks(report: Json) -> Iterator[str]:
    if report["spend"]["has_earlier_days"]:
        yield f"Days before the last {BUDGET_DAYS} are left out. List them with: meerkat spend --days N"
    if report["spend"]["notional_usd"]:
        yield "A notional cost is covered by a subscription, and is not billed."
    if report["slept_seconds"]:
        yield f"The machine slept for {duration(report['slept_seconds'])}, and nothing ran meanwhile."
