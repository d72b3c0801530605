"""Views as text for a terminal. Pure."""

import time
from collections import Counter
from collections.abc import Sequence
from textwrap import indent

from loopstate.timestamps import from_iso
from supervisor.foundation.text import count, duration, one_line
from supervisor.foundation.vocabulary import FINISHED_STATUSES, SCRIPT_KIND, Json, Status
from supervisor.operations.waiting import NO_SUPERVISOR

TITLE_WIDTH = 60


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def render_status(seen: Json, everything: bool) -> str:
    supervisor, board, cards = seen["supervisor"], seen["board"], seen["cards"]
    running = (
        f"running (pid {supervisor['pid']})" if supervisor["running"] else "not running; start it with: meerkat run"
    )
    lines = table(
        [("Supervisor", running), ("Board", f"{board['url'] or ''}{'' if board['reachable'] else ' (unreachable)'}")]
    )
    if seen["spend"]["tokens"]:
        caps = "".join(f"; {cap['text']}" for cap in seen["spend"]["caps"])
        lines.append(f"Today       {seen['spend']['text']}{caps}")
    lines += [hold["reason"] for hold in seen["holds"]]
    if seen["slept_seconds"]:
        lines.append(f"The machine slept for {duration(seen['slept_seconds'])} in the last day.")
    if legacy := seen["legacy"]:
        queued = [(one_line(card["identifier"]), card["status"], card["branch"] or "") for card in legacy["cards"]]
        lines += ["", f"TaskPanel's loop has {count(len(queued), 'card')} queued in {legacy['path']}", *table(queued)]
    elif not cards and board["reachable"]:
        return "\n".join([*lines, "", 'No cards yet. In a repository, run: meerkat add "what you want done"'])
    shown = [card for card in cards if everything or card["status"] not in FINISHED_STATUSES]
    rows = [(one_line(card["identifier"]), _state(card), one_line(card["title"], TITLE_WIDTH)) for card in shown]
    lines.append("")
    for card, row in zip(shown, table(rows), strict=True):
        lines.append(row)
        # The heading has said these once for all cards.
        if (reason := (card["waiting"] or "").partition("\n")[0]) not in (
            "",
            NO_SUPERVISOR,
            *(hold["reason"] for hold in seen["holds"]),
        ):
            lines.append(f"    {reason}")
    counts = Counter(card["status"] for card in cards)
    return "\n".join([*lines, *([""] if shown else []), ", ".join(f"{n} {status}" for status, n in counts.items())])


def _state(card: Json) -> str:
    if card["status"] == Status.IN_PROGRESS and card["phase"]:
        return f"{card['status']} ({card['phase']})"
    if card["status"] == Status.IN_REVIEW and card["checked"] is not None:
        review = {"pending": ", being reviewed", None: ""}.get(card["review"], f", {card['review']}")
        return f"{card['status']} ({'checked' if card['checked'] else 'unchecked'}{review})"
    return one_line(card["status"])


def render_card(card: Json) -> str:
    facts = {
        "Status": _state(card),
        "Project": card["project"],
        "Priority": card["priority"],
        "After": ", ".join(card["after"]),
        "Branch": card["branch"] and f"{card['branch']}{' at ' + card['commit'][:10] if card['commit'] else ''}",
        "Worktree": card["worktree"],
        "Spend": card["spend"]["tokens"] and card["spend"]["text"],
    }
    runs = sorted([*card["runs"], *card["steps"]], key=lambda run: run["started_at"])
    # The reason for a block is also its comment.
    comments = [note for note in card["comments"] if not (card["waiting"] and str(note["body"]).startswith("Blocked."))]
    sections = {
        "Waiting": card["waiting"],
        "Description": card["description"],
        "Criteria": "\n".join(f"- {criterion}" for criterion in card["criteria"]),
        "Runs": "\n".join(table([_run_row(run) for run in runs])),
        "Report": card["report"] and str(card["report"].get("conclusion")),
        "Review": card["verdict"],
        "Comments": "\n".join(f"{note['author']}: {note['body']}" for note in comments),
    }
    head = [f"{card['identifier']}  {one_line(card['title'], 1000)}", *table([row for row in facts.items() if row[1]])]
    return "\n\n".join(
        ["\n".join(head), *(f"{name}\n{indent(text.strip(), '  ')}" for name, text in sections.items() if text)]
    )


def _run_row(run: Json) -> tuple[str, ...]:
    began, ended = from_iso(run["started_at"]), from_iso(run["ended_at"])
    labels = [word for word in ("estimate", "notional") if run[f"cost_is_{word}"]]
    cost = " ".join([f"${run['cost_usd']:.4f}", *(f"({word})" for word in labels)]) if run["cost_usd"] else "unpriced"
    return (
        run["phase"] if run["lane"] == "worker" else run["lane"],
        one_line(run["command"], 40),
        run["outcome"],
        "" if run["exit_code"] is None else f"exit {run['exit_code']}",
        duration(ended - began) if began and ended else "",
        "" if run["kind"] == SCRIPT_KIND else f"{run['tokens']:,} tokens, {cost}",
    )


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
    return "\n\n".join(blocks) or "No agent has used anything in that time."
