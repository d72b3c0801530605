"""Delivers real commits and planted weakenings to a real supervisor, and counts its warnings.

    .tools/venv/bin/python -m benchmarks.replay CLONES

CLONES holds a clone of each of ``repositories.py``, and the node_modules of qs. It exits 0 if every weakening is held.
"""

import argparse
import re
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from benchmarks.replay.figures import describe, summarise
from benchmarks.replay.repositories import REPOSITORIES, Repository
from benchmarks.replay.stage import Result, stage
from benchmarks.replay.weakenings import WEAKENINGS

COMMITS = 50


def replay(clones: Path, repository: Repository, only: str, part: int, parts: int) -> dict[str, Result]:
    """Deliver one part of the repository's commits and of its weakenings. Return the results by name."""

    def share(names: Iterable[str], kind: str) -> list[tuple[str, str]]:
        cases = [(name, each) for each in names if re.search(only, name := f"{repository.name} {kind} {each}")]
        return cases[len(cases) * part // parts : len(cases) * (part + 1) // parts]

    results, weakenings = {}, WEAKENINGS[repository.name]
    with stage(clones, repository) as meerkat:
        commits = meerkat.git("log", "--format=%h", "--first-parent", "--reverse", f"-{COMMITS}").split()
        for name, commit in share(commits, "commit"):
            results[name] = meerkat.deliver(commit)
            print(describe(name, results[name]), flush=True)
        for name, way in share(weakenings, "planted"):
            commit, is_broken = meerkat.plant(repository.head, repository.check, *weakenings[way])
            results[name] = meerkat.deliver(commit) if is_broken else Result("breaks nothing")
            print(describe(name, results[name]), flush=True)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=lambda name: Path(name).resolve())
    parser.add_argument("--only", default="", metavar="REGEX", help="such as 'planted' or 'qs commit 3a890d4'")
    parser.add_argument("--parts", type=int, choices=range(1, 5), default=1, help="supervisors for each repository")
    options = parser.parse_args()
    for name in (*(each.name for each in REPOSITORIES), "node_modules"):
        if not (options.clones / name).is_dir():
            parser.error(f"{options.clones / name} is missing. docs/benchmarks.md says how to make it.")
    with ThreadPoolExecutor(len(REPOSITORIES) * options.parts) as pool:
        shares = product(REPOSITORIES, range(options.parts))
        work = [pool.submit(replay, options.clones, each, options.only, part, options.parts) for each, part in shares]
    results = {name: result for each in work for name, result in each.result().items()}
    for title in (f"{each.name} {kind}" for each in REPOSITORIES for kind in ("commit", "planted")):
        print(summarise(title, [result for name, result in results.items() if name.startswith(title)]))
    return 0 if all(result.outcome == "held" for name, result in results.items() if " planted " in name) else 1


if __name__ == "__main__":
    sys.exit(main())
