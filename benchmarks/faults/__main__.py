"""Works through cards while supervisors, keepers and the board are killed, and counts what went wrong.

    .tools/venv/bin/python -m benchmarks.faults

It exits 0 if every fault was inflicted, and no card was lost, none had two live agents, no finished run was repeated
and no process was left.
"""

import argparse
import os
import platform
import sys
import time

import httpx
import psutil

from benchmarks.faults.board import Board
from benchmarks.faults.campaign import Campaign
from benchmarks.faults.chaos import KILLS, OUTAGES
from benchmarks.faults.fleet import GIT_PROJECTS, lay_out
from benchmarks.faults.scratch import scratch_home
from benchmarks.faults.tally import Tally

CASES_SHOWN = 10


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__.partition("\n")[0])
    parser.add_argument("--cards", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--supervisors", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=900, metavar="SECONDS")
    parser.add_argument("--keep", action="store_true", help="keep the scratch HOME, with its logs and records")
    options = parser.parse_args()
    if min(options.cards, options.supervisors) < 1 or options.kills < 0:
        parser.error("--cards and --supervisors must be at least 1, and --kills at least 0")
    return options


def print_figures(campaign: Campaign, result: Tally, seed: int, elapsed: float) -> None:
    hits, events, services = campaign.chaos.hits, result.events, campaign.fleet.services

    def show(name: str, count: int, detail: str = "") -> None:
        print(f"{name:<28}{count:5}   {detail}".rstrip())

    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}; {len(campaign.fleet.supervisors)} supervisors, seed {seed}"
    )
    show("cards", len(campaign.projects), f"{sum(name in GIT_PROJECTS for name in campaign.projects)} in git")
    for name, faults in (("kills", sorted(set(KILLS))), ("outages", OUTAGES)):
        show(name, sum(hits[fault] for fault in faults), ", ".join(f"{fault} {hits[fault]}" for fault in faults))
    if campaign.chaos.planned:
        show("faults never inflicted", len(campaign.chaos.planned), "the cards or the time ran out first")
    runs = events["start"] + events["resume"]
    show("agent runs", runs, f"{events['resume']} resumed a conversation")
    show("  finished", events["finish"])
    show("  cut short", runs - events["finish"] - events["unheard"])
    show("  done, but output closed", events["unheard"], "could write no result, so must run again")
    show("services that exited unasked", sum(service.own_exits for service in services))
    show("tracebacks in their logs", sum(service.log.read_bytes().count(b"Traceback") for service in services))
    show("seconds", round(elapsed))
    for name, cases in result.faults.items():
        show(name, len(cases))
        for case in cases[:CASES_SHOWN]:
            print(f"    {case}")


def main() -> int:
    options, began = parse_options(), time.monotonic()
    with scratch_home(keep=options.keep) as home:
        if options.keep:
            print(f"The scratch HOME is {home}", file=sys.stderr)
        fleet = lay_out(home, options.supervisors, options.seed)
        headers = {"Authorization": f"Bearer {fleet.token}"}
        with httpx.Client(base_url=fleet.url, headers=headers, trust_env=False, timeout=30) as http:
            campaign = Campaign(fleet, Board(http), options.cards, options.kills, options.seed, options.time_limit)
            result = campaign.run()
        print_figures(campaign, result, options.seed, time.monotonic() - began)
    return 0 if result.is_clean and not campaign.chaos.planned else 1


if __name__ == "__main__":
    sys.exit(main())
