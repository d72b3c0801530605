"""What confinement adds to a run, in a real supervisor. It exits 1 if that is more than the target.

.tools/venv/bin/python -m benchmarks.sandbox
"""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from benchmarks.faults.scratch import scratch_home
from benchmarks.installation import PROJECT, Installation

ROUNDS = 45
POLL = 0.5
TARGET_MS = 50
REFS = 10_000
AGENT = """cat > /dev/null; touch "$MEERKAT_CARD"
grep -q 'Commit it' "$MEERKAT_BRIEF" && git add --all && git -c gc.auto=0 commit --quiet --message Work
echo '{"type": "result", "subtype": "success", "is_error": false, "result": "Done.", "total_cost_usd": 0}'"""
# Each card's title, its checks, and how many runs it takes
CARDS = {"A turn that commits": ("Commit it", 0, 1), "A turn, Meerkat's commit and 3 checks": ("Leave it", 3, 5)}


@contextmanager
def supervisor(mode: str, refs: int, *, is_packed: bool) -> Iterator[Installation]:
    settings = {"SANDBOX": mode, "WORKFLOW": "no", "KEEP_AWAKE": "no", "AGENT_KIND_ORDER": "claude"}
    with scratch_home(keep=False) as home:
        meerkat = Installation(home, settings | {"AGENT_COMMAND": shlex.join(["sh", "-c", AGENT.replace("\n", "; ")])})

        def git(*arguments: str, stdin: str = "") -> None:
            command = ["git", "-C", str(home / PROJECT), *arguments]
            subprocess.run(command, input=stdin, env=meerkat.env, check=True, capture_output=True, text=True)

        (home / PROJECT).mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        git("init", "--initial-branch=main")
        # Each ref has a commit of its own, as a project's tags and branches do.
        commit = "commit refs/{}\ncommitter A <a@example.com> {} +0000\ndata 0\n{}\n"
        history = [commit.format("heads/main", 0, "M 644 inline file\ndata 0\n")]
        history += [commit.format(f"tags/v{number}", number, "from refs/heads/main\n") for number in range(refs)]
        git("fast-import", stdin="".join(history))
        git("reset", "--hard")
        if is_packed:
            git("pack-refs", "--all")
        meerkat("project", "add", str(home / PROJECT))
        with meerkat.supervised():
            yield meerkat


def milliseconds(meerkat: Installation, title: str, checks: int) -> float:
    """From adding a card until it is delivered, by the board's clock, since asking it often would slow it down."""
    os.sync()
    time.sleep(0.3)  # for what follows the last delivery
    name = meerkat.post("", title=title, meta={"verify": [f"true {number}" for number in range(checks)]})
    while (card := meerkat.api("GET", f"/tasks/{name}")["task"])["status"] != "in_review":
        if card["status"] == "blocked":
            sys.exit(meerkat("show", name))
        time.sleep(POLL)
    added, delivered = (datetime.fromisoformat(card[key]) for key in ("created_at", "status_changed_at"))
    return 1000 * (delivered - added).total_seconds()


def main() -> int:
    print("| Card | Refs | `off` | `on` | Ratio | Added to a run | Target |\n|---|---|---|---|---|---|---|")
    most = 0.0
    for refs, is_packed, kind in [(0, True, "few"), (REFS, True, "10,000, packed"), (REFS, False, "10,000, loose")]:
        with supervisor("off", refs, is_packed=is_packed) as free, supervisor("on", refs, is_packed=is_packed) as held:
            for name, (title, checks, runs) in CARDS.items():
                rounds = [[milliseconds(each, title, checks) for each in (free, held)] for _ in range(ROUNDS)]
                off, on = map(statistics.median, zip(*rounds, strict=True))
                most = max(most, added := (on - off) / runs)
                verdict = f"{TARGET_MS} ms, {'met' if added <= TARGET_MS else '**missed**'}"
                print(f"| {name} | {kind} | {off:.0f} ms | {on:.0f} ms | {on / off:.2f} | {added:.0f} ms | {verdict} |")
    return int(most > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
