"""The text of ``meerkat stack``'s report. Nothing here does I/O."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

from supervisor.cli.output.cards import table
from supervisor.cli.output.style import Line, Painted
from supervisor.foundation.text import count, one_line
from supervisor.foundation.vocabulary import Json
from supervisor.stack.cautions import listed, places
from supervisor.stack.proposal import Report

WIDTH = 110


def render_report(report: Report, command: list[str]) -> list[Line]:
    """Render the report. ``command`` is the command line that made it, and is repeated in the suggested next step."""
    is_intent, is_settled = report.source == "intent", report.source != "intent" or report.pick is not None
    sections = {
        "What was detected": None if is_intent else _detected(report),
        "Candidates and the pick": _candidates(report) if is_intent else None,
        "What mapped": _mapped(report) if is_settled else None,
        "Detected, not in catalog": _absent(report) if is_settled else None,
        "Intent not covered": _wrapped(report.uncovered) if is_intent else None,
        "Conflicts": _conflicts(report) if is_settled else None,
        "Warnings": _wrapped(report.warnings),
        "Versions": _versions(report) if report.versions else None,
        "Assumptions": _wrapped(report.assumptions),
        "Load states": _load_states(report) if is_settled else None,
    }
    lines: list[Line] = []
    for heading, body in sections.items():
        if body is not None:
            lines += [(Painted(heading, "bold"),), *((f"  {line}",) for line in list(body) or ["None."]), ()]
    if not is_settled:
        return [*lines, ("Nothing is proposed until you pick one:",), (f"  {shlex.join(command)} --pick ID",)]
    if not any(finding["in_payload"] for finding in report.findings):
        return [*lines, ("No skill is proposed, so there is nothing to publish.",)]
    share = f"  {shlex.join(command)} --payload | agents-inc share --stdin"
    return [*lines, ("Nothing was written or sent. To publish this proposal, and get a link to adjust it:",), (share,)]


def _wrapped(sentences: Iterable[str], indent: str = "") -> Iterator[str]:
    for sentence in sentences:
        yield from textwrap.wrap(
            sentence, WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
        )


def _detected(report: Report) -> Iterator[str]:
    signals: dict[tuple[str | None, bool], list[str]] = defaultdict(list)
    for finding in report.findings:
        for seen in finding["evidence"]:
            signals[seen["workspace"], seen["is_strong"]].append(finding["library"])
    for workspace in report.workspaces or [{"path": None, "domains": {}}]:
        domains = ", ".join(f"{domain} ({reason})" for domain, reason in workspace["domains"].items())
        yield one_line(f"{workspace['path']}: {domains or 'no domain'}" if workspace["path"] else "Your description")
        for is_strong, word in ((True, "strong"), (False, "weak")):
            if names := signals.get((workspace["path"], is_strong)):
                yield from _wrapped([f"{word}: {', '.join(names)}"], "  ")


def _candidates(report: Report) -> Iterator[str]:
    for number, candidate in enumerate(report.candidates, 1):
        yield one_line(f"{number}. {candidate['id']} ({candidate['name']})")
        yield from _wrapped([candidate["reason"]], "   ")
    if report.pick:
        yield f"You picked {report.pick}.{' Beyond what you asked for:' * bool(report.surplus)}"
        yield from _wrapped(report.surplus, "  ")


def _evidence(finding: Json) -> str:
    best = max(finding["evidence"], key=lambda seen: (seen["is_strong"], len(seen["signals"])))
    others = len(finding["evidence"]) - 1
    place = f"{best['workspace']}: " if best["workspace"] not in (None, ".") else ""
    return f"{place}{', '.join(best['signals'])}{f'; and {others} more' if others else ''}"


def _mapped(report: Report) -> Iterator[str]:
    by_skill = defaultdict(list)
    for finding in report.findings:
        if finding["skill"]:
            by_skill[finding["skill"]].append(finding)
    by_heading = defaultdict(list)
    for skill, findings in sorted(by_skill.items()):
        first = findings[0]
        best = next((finding for finding in findings if finding["strength"] == "strong"), first)
        names = listed([finding["library"] for finding in findings], 2)
        or_else = f" (ambiguous: or {', '.join(first['other_skills'])})" if first["other_skills"] else ""
        heading = f"To {', '.join(first['agents']) or 'no agent'}" if first["in_payload"] else None
        row = (f"  {skill}", one_line(names, 40), best["strength"], one_line(_evidence(best) + or_else, 300))
        by_heading[heading or f"Left out, since {first['left_out_because']}"].append(row)
    for heading, rows in sorted(by_heading.items(), key=lambda pair: pair[0].startswith("Left")):
        yield from _wrapped([f"{heading}:"])
        yield from table(rows)


def _absent(report: Report) -> list[str]:
    absent = sorted((each for each in report.findings if not each["skill"]), key=lambda each: each["strength"])
    rows = [(one_line(each["library"], 50), each["strength"], one_line(_evidence(each))) for each in absent]
    return [f"This catalog has no skill for {count(len(rows), 'finding')}:", *table(rows)] if rows else []


def _conflicts(report: Report) -> Iterator[str]:
    for each in (*report.conflicts, *report.migrations):
        carried = f"The payload carries {each['carried'] or 'neither, on even evidence'}"
        if each["runs_on"]:
            carried += f", which runs on {listed(each['runs_on'])}"
        if each["kind"] == "migration":
            yield f"Migration in flight in {places([each['about']])}. Its config and files favour {each['carried']}."
        else:
            yield from _wrapped([f"Unresolved: {each['about']}. {carried}, until you choose."])
        for side in each["sides"]:
            through = f" (through {', '.join(side['through'])})" if side["through"] else ""
            where = f" in {places(side['workspaces'])}" if side["workspaces"] else ""
            yield from _wrapped([f"{side['skill']}{through}{where}: {'; '.join(side['evidence'][:3])}"], "  ")


def _versions(report: Report) -> Iterator[str]:
    stated = [row for row in report.versions if row["teaches"]]
    rows = [
        (row["library"], f"v{row['major']}", f"skill teaches v{row['teaches']}", "mismatch" * row["is_mismatch"])
        for row in stated
    ]
    yield from table(rows)
    if rest := [f"{row['library']} v{row['major']}" for row in report.versions if not row["teaches"]]:
        yield from _wrapped([f"The skill states no version for: {', '.join(rest)}"])


def _load_states(report: Report) -> Iterator[str]:
    for agent, states in sorted(report.load_states.items()):
        preloaded = f"; preloaded: {', '.join(states['preloaded'])}" if states["preloaded"] else ""
        yield from _wrapped([f"{agent}: {len(states['lazy'])} lazy{preloaded}"])
