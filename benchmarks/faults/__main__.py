"""Takes cards through review and landing while supervisors, keepers, the board and git are killed.

    .tools/venv/bin/python -m benchmarks.faults

It exits 0 if every fault was inflicted, and every count of ``tally.py`` is zero.
"""

import argparse
import os
import platform
import random
import sys
import time
from collections import Counter

import httpx
import psutil

from benchmarks.faults.board import Board
from benchmarks.faults.campaign import Campaign
from benchmarks.faults.chaos import KILLS, OUTAGES, Chaos
from benchmarks.faults.fleet import lay_out
from benchmarks.faults.plan import plan_cards
from benchmarks.faults.scratch import scratch_home
from benchmarks.faults.tally import Evidence, tally

CASES_SHOWN = 10


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__.partition("\n")[0])
    parser.add_argument("--cards", type=int, default=300)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--extra-git-kills", type=int, default=0, help="kill git this many times more")
    parser.add_argument("--supervisors", type=int, default=3)
    parser.add_argument("--sandbox", action="store_true", help="confine every run, with SANDBOX=on")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=3600, metavar="SECONDS")
    parser.add_argument("--keep", action="store_true", help="keep the scratch HOME, with its logs and records")
    options = parser.parse_args()
    if min(options.cards, options.supervisors) < 1 or min(options.kills, options.extra_git_kills) < 0:
        parser.error("--cards and --supervisors must be at least 1, and the kills at least 0")
    return options


def show(name: str, count: int, detail: str = "") -> None:
    print(f"{name:<28}{count:5}   {detail}".rstrip())


def show_parts(name: str, parts: Counter[str]) -> None:
    show(name, parts.total(), ", ".join(f"{part} {count}" for part, count in sorted(parts.items())))


def print_figures(campaign: Campaign, seen: Evidence, seed: int) -> None:
    hits, services = campaign.chaos.hits, campaign.fleet.services
    events = Counter(record.event for record in seen.records)
    logs = b"".join(service.log.read_bytes() for service in services)
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}; {len(campaign.fleet.supervisors)} supervisors, seed {seed}"
    )
    show_parts("cards", Counter(card.story for card in seen.planned.values()))
    show("  stacked on another", sum(card.after is not None for card in seen.planned.values()))
    show("  landed", len({gain.card for gain in seen.gains}))
    moves = Counter(gain.move for gain in seen.gains).values()
    show("moves of main", len(moves))
    show("  batches", sum(size > 1 for size in moves))
    show("  cards in the largest", max(moves, default=0))
    show("batches halved", logs.count(b"a batch has failed"), "by the supervisors' logs")
    for name, faults in (("kills", KILLS), ("outages", OUTAGES)):
        show_parts(name, Counter({fault: count for fault, count in hits.items() if fault in faults}))
    if campaign.chaos.planned:
        show("faults never inflicted", len(campaign.chaos.planned), "the cards or the time ran out first")
    runs = events["start"] + events["resume"]
    show("agent runs", runs)
    show("  confined", sum(each.is_confined for each in seen.records if each.event in ("start", "resume")))
    show_parts("  finished", Counter(each.verdict.lower() or "work" for each in seen.records if each.event == "finish"))
    show("  cut short", runs - events["finish"] - events["unheard"])
    show("  done, but output closed", events["unheard"], "could write no result, so must run again")
    show("acceptances by the user", events["accept"])
    show("services that exited unasked", sum(service.own_exits for service in services))
    show("tracebacks in their logs", logs.count(b"Traceback"))


def main() -> int:
    options, began = parse_options(), time.monotonic()
    with scratch_home(keep=options.keep) as home:
        if options.keep:
            print(f"The scratch HOME is {home}", file=sys.stderr)
        fleet = lay_out(home, options.supervisors, options.seed, is_confined=options.sandbox)
        chaos = Chaos(fleet, options.kills, options.extra_git_kills, random.Random(f"faults {options.seed}"))
        headers = {"Authorization": f"Bearer {fleet.token}"}
        with httpx.Client(base_url=fleet.url, headers=headers, trust_env=False, timeout=30) as http:
            campaign = Campaign(fleet, Board(http), chaos, options.time_limit)
            seen = campaign.run(plan_cards(options.cards, fleet.own_projects, random.Random(options.seed)))
        print_figures(campaign, seen, options.seed)
    show("seconds", round(time.monotonic() - began))
    faults = tally(seen)
    for name, cases in faults.items():
        show(name, len(cases))
        for case in cases[:CASES_SHOWN]:
            print(f"    {case}")
    return 1 if chaos.planned or any(faults.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
