"""The old units in the crontab: marked blocks, and the bare lines that ``crontab FILE`` leaves."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from units.commands import Host
from units.crontab import read_crontab, write_crontab
from units.taskpanel.files import read_text, rendered_files, split_words
from units.taskpanel.program import PROGRAM
from units.taskpanel.unit import OldUnit

# A block ends at its own closing marker. Where one marker is missing, its jobs count as bare lines.
_BLOCK_OR_LINE = re.compile(
    r"^# >>> (?P<name>(?:meerkat-)?taskpanel \(~/\.\w+\)) >>>\r?\n(?:(?!# >>> ).*\n)*?# <<< (?P=name) <<<\r?$\n?"
    r"|^.+\n?",
    re.MULTILINE,
)
# Only the loop: a user's own line may run any other command of taskctl.
_JOB = re.compile(
    rf"""[ \t]*[\d*@].*(
        ({re.escape(PROGRAM)}|\btaskctl)['"]?[ ]+
            (loop[ ]+session|(loop[ ]+)?(run|tick|poll|patrol|workflow|pool|subscribe))(\s|$)
        | taskpanel.*supervisor\.mjs
        | supervisor\.mjs.*(taskpanel|--actor-kind|--(ping|continue)-once)
    )""",
    re.VERBOSE,
)


def loaded(host: Host) -> list[OldUnit]:
    return [unit for unit, _ in _find(_read(host))] if host.has("crontab") else []


def rendered(host: Host) -> list[OldUnit]:
    return [unit for file in rendered_files(host, "cron", "*.cron") for unit, _ in _find(read_text(file))]


def stop(host: Host, units: Sequence[OldUnit]) -> None:
    text = kept = _read(host)
    unwanted = {unit.lines for unit in units}
    for unit, start in reversed(list(_find(text))):
        if unit.lines in unwanted:
            kept = kept[:start] + kept[start + len(unit.lines) :]
    if kept != text:
        write_crontab(host, os.fsencode(kept))


def restore(host: Host, unit: OldUnit) -> None:
    """It goes back to its old place if all before that is unchanged, since its PATH line affects the lines below."""
    text = _read(host)
    if any(unit.is_like(other) for other, _ in _find(text)):
        return
    if text and not text.endswith("\n"):
        text += "\n"
    starts = (0, *(newline.end() for newline in re.finditer("\n", text)))
    place = next((start for start in starts if _digest(text[:start]) == unit.follows), len(text))
    write_crontab(host, os.fsencode(text[:place] + unit.lines.removesuffix("\n") + "\n" + text[place:]))


def _read(host: Host) -> str:
    return os.fsdecode(read_crontab(host))


def _find(text: str) -> Iterator[tuple[OldUnit, int]]:
    for part in _BLOCK_OR_LINE.finditer(text):
        if job := next(filter(_JOB.match, part[0].split("\n")), None):
            before = text[: part.start()]
            number = before.count("\n") + 1
            words = tuple(split_words(job.replace("\\%", "%")))
            name = part["name"] or f"line {number} of the crontab"
            yield OldUnit("cron", name, words, lines=part[0], follows=_digest(before)), part.start()


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
