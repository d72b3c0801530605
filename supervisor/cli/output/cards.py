"""The text of ``status``, ``show``, ``diff`` and ``spend``. Nothing here does I/O."""

import re
import time
from collections.abc import Sequence, Set
from itertools import groupby, islice
from operator import itemgetter

from loopstate.timestamps import from_iso
from supervisor.cli.output.style import Line, Painted, columns, in_colour_of, joined, shorten
from supervisor.foundation.text import count, duration, gist, one_line, printable
from supervisor.foundation.vocabulary import FINISHED_STATUSES, NEEDING_USER, Json, Status
from supervisor.foundation.warning_text import describe_warning, not_in_wait, warning_gist

TITLE_WIDTH = 60
WARNINGS_IN_STATUS = 3  # under one card; its state counts them all
URGENT_SHARE = 4  # in a small window, an urgent status gets this many times as many rows as another
_UNREACHABLE = "(unreachable), so cards may be missing"
_READ = {None: "", True: " (note, read)", False: " (note, not read yet)"}
_URGENT = (*NEEDING_USER, Status.IN_PROGRESS)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    return ["".join(line) for line in columns(rows)]


def render_status(seen: Json, everything: bool) -> list[Line]:
    return _status(seen, _listed(seen, everything), "; see them with --all")


def fit_status(seen: Json, everything: bool, height: int) -> list[Line]:
    """Render the status in at most ``height`` lines.

    Every status gets some lines. Cards that need the user or are running get the most.
    """
    cards = [
        (rank * (1 if status in _URGENT else URGENT_SHARE), card)
        for status, group in groupby(_listed(seen, everything), itemgetter("status"))
        for rank, card in enumerate(islice(group, height))
    ]
    by_need = sorted(range(len(cards)), key=lambda place: cards[place][0])
    for number in range(min(len(cards), height), -1, -1):
        lines = _status(seen, [cards[place][1] for place in sorted(by_need[:number])], "")
        if len(lines) <= height:
            break
    return lines[:height]


def _listed(seen: Json, everything: bool) -> list[Json]:
    return [card for card in seen["cards"] if everything or card["status"] not in FINISHED_STATUSES]


def _status(seen: Json, shown: list[Json], hint: str) -> list[Line]:
    counts = {status: total for status, total in seen["counts"].items() if total}
    rows = columns([(one_line(card["identifier"]), _state(card), _short(card["title"], TITLE_WIDTH)) for card in shown])
    listing: list[Line] = []
    for status, group in groupby(zip(shown, rows, strict=True), lambda pair: pair[0]["status"]):
        left = counts.get(status, 0)
        for card, row in group:
            left -= 1
            listing.append(row)
            if pull := card.get("pull_request"):
                listing.append((f"    {_pull_request(pull)}",))
            if card["waiting"] and not _is_in_heading(seen, card):
                listing.append((f"    {gist(card['waiting'])}",))
            holding = [each for each in not_in_wait(card.get("warnings", ())) if each["holds"]]
            listing += [("    ", Painted(warning_gist(each), "red")) for each in holding[:WARNINGS_IN_STATUS]]
        if left > 0:
            listing.append((Painted(f"… and {left:,} more {status}{hint}", "dim"),))
    totals = joined(", ", (in_colour_of(status, f"{total:,} {status}") for status, total in counts.items()))
    ending = [line for line in (totals, _next_step(seen, counts.keys())) if line]
    return [*_heading(seen), *(line for block in (listing, ending) if block for line in ((), *block))]


def _is_in_heading(seen: Json, card: Json) -> bool:
    """Whether the heading gives the card's wait, once for all cards. A card in review also says what is held up."""
    wait = card.get("wait")
    is_common = wait and (wait["code"] == "no_supervisor" or (wait["is_hold"] and seen["holds"]))
    return bool(is_common) and card["status"] != Status.IN_REVIEW


def _heading(seen: Json) -> list[Line]:
    supervisor, board, spend = seen["supervisor"], seen["board"], seen["spend"]
    facts = {
        "Supervisor": Painted(f"running (pid {supervisor['pid']})", "green")
        if supervisor["running"]
        else Painted(f"not running; start it with: {seen['start_command']}", "yellow"),
        "Board": board["url"] if board["reachable"] else Painted(f"{board['url'] or ''} {_UNREACHABLE}".strip(), "red"),
        "Dashboard": seen["dashboard_url"] and f"{seen['dashboard_url']}; open it with: meerkat open",
        "Today": spend["tokens"] and "; ".join([spend["text"], *(cap["text"] for cap in spend["caps"])]),
    }
    lines = columns([row for row in facts.items() if row[1]])
    lines += [(Painted(hold["reason"], "yellow"),) for hold in seen["holds"]]
    if seen["slept_seconds"]:
        lines.append((f"The machine slept for {duration(seen['slept_seconds'])} in the last day.",))
    if legacy := seen["legacy"]:
        queued = [(one_line(card["identifier"]), card["status"], card["branch"] or "") for card in legacy["cards"]]
        lines += [(), (f"TaskPanel's loop has {count(len(queued), 'card')} queued in {legacy['path']}",)]
        lines += columns(queued)
    return lines


def _next_step(seen: Json, statuses: Set[str]) -> Line:
    """Suggest adding a card, if there are no open cards."""
    if seen.get("search"):
        return () if statuses else ("No card was found.",)
    if seen["legacy"] or not seen["board"]["reachable"] or not statuses <= FINISHED_STATUSES:
        return ()
    state = "Nothing is queued" if statuses else "No cards yet"
    return (f"{state}. In a repository, run: ", Painted('meerkat add "what you want done"', "bold"))


def _pull_request(pull: Json) -> str:
    return f"{one_line(pull['url'], 500)} ({pull['text']})"


def _short(text: str, width: int) -> str:
    return shorten(one_line(text), width)


def _state(card: Json) -> str:
    return in_colour_of(card["status"], _state_in_words(card))


def _state_in_words(card: Json) -> str:
    details = []
    if (card.get("wait") or {}).get("code") == "reverted":
        details = ["reverted"]
    elif card["status"] == Status.IN_PROGRESS and (card["phase"] or card["waiting"]):
        details = [card["phase"] or "waiting"]
    elif card["status"] == Status.IN_REVIEW and card["checked"] is not None:
        details = ["checked" if card["checked"] else "unchecked", card["stage"]]
    if card.get("is_research") and card["status"] == Status.IN_REVIEW:
        details = ["answered"]
    details += [one_line(card["rival"], 40)] if card.get("rival") else []
    if warnings := card.get("warnings"):
        details.append(count(len(warnings), "warning"))
    return one_line(card["status"]) + (f" ({', '.join(filter(None, details))})" if details else "")


def render_card(card: Json) -> list[Line]:
    commit = card["tip"] or card["commit"]
    facts = {
        "Status": _state(card),
        "Project": card["project"],
        "Priority": card["priority"],
        "After": ", ".join(card["after"]),
        "Branch": card["branch"] and f"{card['branch']}{' at ' + commit[:10] if commit else ''}",
        "Pull request": card["pull_request"] and _pull_request(card["pull_request"]),
        "Landed": card["landed"] and one_line(card["landed"], 1000),
        "Attached": ", ".join(card["attachments"]),
        "Worktree": card["worktree"],
        "Spend": card["spend"]["tokens"] and card["spend"]["text"],
    }
    runs = sorted([*card["runs"], *card["steps"]], key=lambda run: run["started_at"])
    comments = [note for note in card["comments"] if not note["repeats_waiting"] and note["body"] != card["sent_back"]]
    sections = {
        "Waiting": _lines(card["waiting"]),
        "Plan": [line for number, each in enumerate(card["plan"], 1) for line in _planned(number, each)],
        "Answer": [] if card["plan"] else _lines(card["answer"]),
        "Rivals": columns([_rival_row(each) for each in card["rivals"]]),
        "Warnings": [line for warning in not_in_wait(card["warnings"]) for line in _warning(warning)],
        "Remarks": _lines("\n".join(card["remarks"])),
        "Sent back": _lines(card["sent_back"]),
        "Description": _lines(card["description"]),
        "Script": _lines(card["script"]),
        "Criteria": _lines("\n".join(f"- {criterion}" for criterion in card["criteria"])),
        "Runs": columns([_run_row(run) for run in runs]),
        "Report": _lines(card["conclusion"]),
        "Review": _lines(card["verdict"]),
        "Comments": _lines("\n".join(f"{note['author']}{_READ[note['is_read']]}: {note['body']}" for note in comments)),
    }
    lines: list[Line] = [(Painted(f"{card['identifier']}  {one_line(card['title'], 1000)}", "bold"),)]
    lines += columns([row for row in facts.items() if row[1]])
    for name, section in sections.items():
        if section:
            lines += [(), (Painted(name, "bold"),), *(("  ", *line) if any(line) else () for line in section)]
    return lines


def _planned(number: int, card: Json) -> list[Line]:
    after = f"after {', '.join(map(str, card['after']))}" if card["after"] else None
    facts = ", ".join(
        filter(None, [card["identifier"], card["priority"] if card["priority"] != "medium" else None, after])
    )
    details = _lines("\n".join([card["body"], *(f"- {each}" for each in card["criteria"])]))
    return [
        (Painted(f"{number}. {card['title']}", "bold"), f" ({facts})" if facts else ""),
        *(("   ", *line) for line in details),
    ]


def _rival_row(card: Json) -> tuple[str, ...]:
    size = (
        card["diff"]
        and f"{count(card['diff']['files'], 'file')}, +{card['diff']['added']:,} −{card['diff']['removed']:,}"
    )
    return (
        one_line(card["identifier"]),
        _state(card),
        size or "",
        card["spend"]["text"] if card["spend"]["tokens"] else "",
    )


def _warning(warning: Json) -> list[Line]:
    first, *rest = printable(describe_warning(warning)).splitlines()
    return [(Painted(first, "red" if warning["holds"] else "yellow"),), *(("  ", line) for line in rest)]


def _lines(text: str | None) -> list[Line]:
    return [(line,) for line in printable(text or "").strip().splitlines()]


def _run_row(run: Json) -> tuple[str, ...]:
    began, ended = from_iso(run["started_at"]), from_iso(run["ended_at"])
    size = run["batch_size"]
    labels = [word for word in ("estimate", "notional") if run[f"cost_is_{word}"]]
    cost = " ".join([f"${run['cost_usd']:.4f}", *(f"({word})" for word in labels)]) if run["cost_usd"] else "unpriced"
    return (
        run["phase"] if run["lane"] == "worker" else run["lane"] + f" of {size} cards" * (size > 1),
        _short(run["command"], 40),
        in_colour_of(run["outcome"]),
        "" if run["exit_code"] is None else f"exit {run['exit_code']}",
        duration(ended - began) if began and ended else "",
        f"{run['tokens']:,} tokens, {cost}" if run["tokens"] else "",
    )


def render_prompts(prompts: Sequence[Json]) -> list[Line]:
    lines: list[Line] = []
    for prompt in prompts:
        began = time.strftime("%a %d %b %H:%M:%S", time.localtime(from_iso(prompt["started_at"])))
        heading = Painted(f"── {began} {prompt['lane']}: {prompt['kind']}", "bold")
        lines += [(), (heading,), *_lines(prompt["text"] or f"[{prompt['note']}]")]
    return lines[1:]


def render_patch(patch: str) -> list[Line]:
    lines: list[Line] = []
    is_header = True  # tracked because inside a hunk "--- a" is a removed line, not a header
    for line in patch.removesuffix("\n").split("\n"):
        is_header = line.startswith("diff ") or (is_header and not line.startswith("@@"))
        style = "bold" if is_header else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
        lines.append((Painted(line.removesuffix("\r"), style),))
    return lines


def render_stat(stat: str) -> list[Line]:
    bars = re.findall(r"^(.+?)(?:(?<=\d )(\+*)(-*))?$", stat, re.MULTILINE)
    return [(words, Painted(added, "green"), Painted(removed, "red")) for words, added, removed in bars]


def render_spend(days: list[Json]) -> str:
    blocks = []
    for day in days:
        began = time.strftime("%a %d %b %H:%M", time.localtime(from_iso(day["since"])))
        rows = [
            (grouping.removesuffix("s"), one_line(str(name)), spend["text"])
            for grouping in ("kinds", "projects", "cards")
            for name, spend in day[grouping].items()
        ]
        blocks.append("\n".join([f"From {began}: {day['text']}", *(f"  {line}" for line in table(rows))]))
    return "\n\n".join(blocks) or "No agent has reported any use in that time."
