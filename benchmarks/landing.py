"""Landing a night's work: many accepted cards at once, and one among many that wait. It exits 1 if a target is missed.

.tools/venv/bin/python -m benchmarks.landing
"""

import json
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.faults.scratch import scratch_home
from benchmarks.installation import MEERKAT, PROJECT, Installation, seconds_of, wait_until

CARDS, MANY_CARDS, CHECK_SECONDS, ACCEPTS = 30, 300, 5, 9
CULPRIT = 19  # its place among the cards
AGENT = """cat > /dev/null; test -f "$(dirname "$MEERKAT_BRIEF")/changes.diff" || echo work > "$MEERKAT_CARD"
echo '{"type": "result", "subtype": "success", "is_error": false, "result": "VERDICT: APPROVE", "total_cost_usd": 0}'"""


def git(meerkat: Installation, *arguments: str) -> str:
    command = ["git", "-C", str(meerkat.home / PROJECT), *arguments]
    return subprocess.run(command, env=meerkat.env, check=True, capture_output=True, text=True).stdout


def approved(meerkat: Installation) -> int:
    return sum(card["review"] == "approved" for card in json.loads(meerkat("status", "--json"))["cards"])


def landed(meerkat: Installation) -> int:
    return len(git(meerkat, "ls-tree", "main").splitlines())


@contextmanager
def in_review(count: int, **settings: str) -> Iterator[tuple[Installation, list[str]]]:
    """A running supervisor, with that many cards that a stand-in agent has worked on and approved."""
    agent = shlex.join(["sh", "-c", AGENT.replace("\n", "; ")])
    with scratch_home(keep=False) as home:
        meerkat = Installation(home, {"KEEP_AWAKE": "no", "AGENT_KIND_ORDER": "claude", **settings})
        meerkat("config", "set", "AGENT_COMMAND", agent, "--kind", "claude")
        (home / PROJECT).mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        git(meerkat, "init", "--initial-branch=main")
        git(meerkat, "commit", "--allow-empty", "--message=Start")
        meerkat("project", "add", str(home / PROJECT), "--verify", "true")
        with meerkat.supervised():
            cards = [meerkat.post("", title=f"Card {number}", meta={}) for number in range(count)]
            wait_until(lambda: meerkat.counts() == {"in_review": count} and approved(meerkat) == count)
            yield meerkat, cards


def accept_all(*, has_culprit: bool = False, **settings: str) -> tuple[float, int, int]:
    """The seconds that one `accept` of all cards takes, the runs of the check, and the cards that land."""
    with in_review(CARDS, **settings) as (meerkat, cards):
        runs, clash = meerkat.home / "runs", f"! test -f {cards[0]} -a -f {cards[CULPRIT]}"
        check = f"echo >> {runs}; sleep {CHECK_SECONDS}; {clash if has_culprit else 'true'}"
        meerkat("project", "set", PROJECT, "--verify", check)
        meerkat("pause")  # so that the culprit's rework runs no check
        accept = partial(subprocess.run, [*MEERKAT, "accept", *cards], env=meerkat.env, capture_output=True)
        seconds = seconds_of(accept)
        return seconds, len(runs.read_text()), landed(meerkat)


def accept_among_others() -> tuple[float, float]:
    """The median seconds of an `accept`, with few and with many cards in review. Each follows the last at once."""
    with in_review(CARDS) as few, in_review(MANY_CARDS) as many:
        medians = [
            statistics.median(seconds_of(partial(meerkat, "accept", card)) for card in cards[:ACCEPTS])
            for meerkat, cards in (few, many)
        ]
        assert landed(few[0]) == landed(many[0]) == ACCEPTS
    return medians[0], medians[1]


def main() -> int:
    alone, together, halved = accept_all(LAND_BATCH="1"), accept_all(), accept_all(has_culprit=True)
    few, many = accept_among_others()
    print(f"| {CARDS} accepted cards | Time | Runs of the check | Landed | Ratio |\n|---|---|---|---|---|")
    for name, (seconds, runs, count) in {"`LAND_BATCH=1`": alone, "Together": together, "One breaks": halved}.items():
        print(f"| {name} | {seconds:.1f} s | {runs} | {count} | {seconds / alone[0]:.3f} |")
    print(f"\n| {MANY_CARDS} in review | {CARDS} in review | Ratio |\n|---|---|---|")
    print(f"| {many:.2f} s | {few:.2f} s | {many / few:.2f} |")
    is_quick = together[0] <= 0.1 * alone[0] and together[1] <= 2 and together[2] == alone[2] == CARDS
    return int(not (is_quick and halved[1] <= 12 and halved[2] == CARDS - 1 and many <= 1.5 * few))


if __name__ == "__main__":
    sys.exit(main())
