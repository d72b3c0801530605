"""What a 50 MB file in a card's diff adds to the supervisor's peak memory. It exits 1 if that is more than the target.

    .tools/venv/bin/python -m benchmarks.large_file [SHAPE...]

The peer, measured in the same run, is a supervisor whose cards have no such file.
"""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.faults.scratch import scratch_home
from benchmarks.installation import PROJECT, Installation, wait_until

TARGET_RATIO = 1.3
# It works as claude would, and reviews as codex would.
AGENT = """if grep -q 'VERDICT: APPROVE'; then
    echo '{"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "VERDICT: APPROVE"}}'
    echo '{"type": "turn.completed", "usage": {"input_tokens": 0, "output_tokens": 0}}'
else
    sh "$HOME/work.sh" >&2 && git add --all && git -c gc.auto=0 commit --quiet --message Work
    echo '{"type": "result", "subtype": "success", "is_error": false, "result": "Done.", "total_cost_usd": 0}'
fi"""
LINES = "seq -f 'row %020.0f' 2000000"  # 25 bytes each
ONE_LINE = f"{LINES} | tr '\\n' ' '"


class Shape(NamedTuple):
    title: str
    work: str  # what the agent does
    base: str = ""  # what main has before that


SHAPES = {
    "lines": Shape("2,000,000 short lines", f"{LINES} > data.txt"),
    "line": Shape("One line", f"{ONE_LINE} > data.txt"),
    "wide": Shape("2,500 lines of 20 kB", f"{ONE_LINE} | fold -w 20000 > data.txt"),
    "binary": Shape("A binary file", "head -c 50000000 /dev/urandom > data.png"),
    "modified": Shape("Every tenth line changed", "perl -pi -e 's/0$/x/' data.txt", f"{LINES} > data.txt"),
    "deleted": Shape("Deleted", "rm data.txt", f"{LINES} > data.txt"),
    "renamed": Shape("Renamed", "mv data.txt moved.txt", f"{LINES} > data.txt"),
    "files": Shape("500 source files of 100 kB", f"{LINES} | split -a 3 -l 4000 --additional-suffix .py"),
}


@contextmanager
def supervisor(base: str) -> Iterator[tuple[Installation, int]]:
    with scratch_home(keep=False) as home:
        (agent := home / "agent.sh").write_text(AGENT)
        meerkat = Installation(home, {"KEEP_AWAKE": "no", "AGENT_COMMAND": shlex.join(["sh", str(agent)])})
        (home / PROJECT).mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        as_user(meerkat, f"git init --initial-branch=main\nseq 99 > notes\n{base}\ngit add .\ngit commit -m Start")
        meerkat("project", "add", str(home / PROJECT), "--setup", "", "--verify", "true")
        with meerkat.supervised() as process:
            yield meerkat, process.pid


def as_user(meerkat: Installation, script: str) -> None:
    subprocess.run(["sh", "-ec", script], cwd=meerkat.home / PROJECT, env=meerkat.env, check=True, capture_output=True)


def reaches(meerkat: Installation, card: str, wanted: str) -> None:
    def has_reached() -> bool:
        tasks = meerkat.api("GET", "/tasks")["tasks"]
        statuses = {task["identifier"]: task["status"] for task in tasks}
        if "blocked" in statuses.values():
            sys.exit(meerkat("status"))
        return bool(statuses.get(card) == wanted)

    wait_until(has_reached)


def look_at(meerkat: Installation, card: str) -> None:
    """Fetch the first page, the card's page, and the first lines of its first file, as a browser would."""
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=300) as browser:
        home = browser.get(meerkat("open", "--no-browser").strip()).raise_for_status().url
        for page in (f"/cards/{card}", f"/cards/{card}/diff?file=0"):
            browser.get(home.join(page)).raise_for_status()
    meerkat("status")


def peaks(shape: Shape) -> dict[str, float]:
    """The supervisor's peak in MiB, by the end of each part of the card's life."""
    found = {}
    with supervisor(shape.base) as (meerkat, pid):

        def note(part: str) -> None:
            (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            found[part] = int(peak) / 1024

        def add(work: str, *options: str) -> str:
            (meerkat.home / "work.sh").write_text(work)
            card = meerkat("add", "Change", "--project", PROJECT, *options).strip()
            reaches(meerkat, f"{card}-R1", "done")
            return card

        first = add("echo one > first")
        card = add(f"{shape.work}\necho one > second", "--after", first)
        (meerkat.home / "work.sh").write_text("echo two >> second")
        meerkat("reject", card, "--why", "Add a line.")
        reaches(meerkat, f"{card}-R2", "done")
        # After a squash, main lacks the commit that the card stands on, so the card is moved and reviewed again.
        as_user(meerkat, f"git merge --squash lane/{first}\ngit commit -m Squash")
        meerkat("accept", first)
        reaches(meerkat, f"{card}-R3", "done")
        note("Reviewed")
        look_at(meerkat, card)
        note("Shown")
        # After an amendment it does so again, and this time the landing replays the work and compares its changes.
        as_user(meerkat, "echo 100 >> notes\ngit commit --all --amend --no-edit")
        meerkat("accept", card)
        reaches(meerkat, card, "done")
        as_user(meerkat, "grep two second")
        note("Landed")
        undoing = json.loads(meerkat("revert", card, "--json"))["identifier"]
        reaches(meerkat, undoing, "done")
        note("Reverted")
    return found


def main() -> int:
    without, most = peaks(Shape("None", "")), 0.0
    print(f"| The 50 MB | {' | '.join(without)} | Highest ratio |\n{'|---' * (len(without) + 2)}|")
    print(f"| None | {' | '.join(f'{each:.0f} MiB' for each in without.values())} | |", flush=True)
    for shape in (SHAPES[name] for name in sys.argv[1:] or SHAPES):
        found = peaks(shape)
        most = max(most, ratio := max(found[part] / without[part] for part in found))
        cells = " | ".join(f"{each:.0f} MiB" for each in found.values())
        print(f"| {shape.title} | {cells} | {ratio:.2f}{'' if ratio <= TARGET_RATIO else ', **missed**'} |", flush=True)
    return int(most > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
