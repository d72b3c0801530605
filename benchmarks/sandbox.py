"""What confinement adds to a run. It exits 1 if that is more than the target.

.tools/venv/bin/python -m benchmarks.sandbox
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import anyio

from benchmarks.faults.scratch import scratch_home
from supervisor.agents.registry import KINDS
from supervisor.sandbox import confining
from supervisor.sandbox.git import returning
from supervisor.sandbox.place import Place
from supervisor.sandbox.request import GitUse, Request
from supervisor.workspace.worktrees.worktree import Worktree, create

ROUNDS = 21
TARGET_MS = 50
REFS = 10_000
RUNS = {
    "A check": (GitUse.LOOKS, "true"),
    "An agent's turn": (GitUse.WORKS, "echo more >> file"),
    "A turn that commits": (GitUse.WORKS, "echo more >> file; git -c gc.auto=0 commit -qam More"),
}


async def worktree_with(root: Path, refs: int, *, is_packed: bool) -> Worktree:
    def git(*arguments: str, stdin: str = "") -> str:
        command = ["git", "-C", str(root), *arguments]
        return subprocess.run(command, input=stdin, check=True, capture_output=True, text=True).stdout.strip()

    root.mkdir()
    git("init", "--initial-branch=main")
    # Each ref has a commit of its own, as a project's tags and branches do.
    commit = "commit refs/{}\ncommitter A <a@example.com> {} +0000\ndata 0\n{}\n"
    history = [commit.format("heads/main", 0, "M 644 inline file\ndata 0\n")]
    history += [commit.format(f"tags/v{number}", number, "from refs/heads/main\n") for number in range(refs)]
    git("fast-import", stdin="".join(history))
    if is_packed:
        git("pack-refs", "--all")
    await create(worktree := Worktree(root, "card"), "main", env={})
    return worktree


async def milliseconds(home: Path, worktree: Worktree, use: GitUse, script: str, *, is_confined: bool) -> float:
    """From before the sandbox is prepared until the commits are back and the sandbox is deleted."""
    argv, began = ["/bin/sh", "-c", script], time.perf_counter()
    if is_confined:
        place, own_files = Place(home / "state/jobs/card"), KINDS["claude"].own_files
        agent = own_files(os.environ) if own_files and use == GitUse.WORKS else None
        request = Request(place, home / "state/caches", worktree.path, os.environ, argv, None, worktree, use, agent)
        command = await confining.confine(request)
        subprocess.run(command.argv, env=command.env, check=True)
        await confining.after_run(place, worktree)
        place.end_run()
        returning.tidy(place)
    else:
        subprocess.run(argv, cwd=worktree.path, check=True)
    return 1000 * (time.perf_counter() - began)


async def measure(home: Path) -> int:
    print("| Run | Refs | Unconfined | Confined | Added | Target |\n|---|---|---|---|---|---|")
    most = 0.0
    for number, (refs, is_packed) in enumerate([(0, True), (REFS, True), (REFS, False)]):
        worktree = await worktree_with(home / f"repository-{number}", refs, is_packed=is_packed)
        for name, (use, script) in RUNS.items():
            rounds = [
                [await milliseconds(home, worktree, use, script, is_confined=each) for each in (False, True)]
                for _ in range(ROUNDS)
            ]
            free, confined = map(statistics.median, zip(*rounds, strict=True))
            most, kind = max(most, confined - free), f"{refs:,}, {'packed' if is_packed else 'loose'}" if refs else "2"
            verdict = f"{TARGET_MS} ms, {'met' if confined - free <= TARGET_MS else '**missed**'}"
            print(f"| {name} | {kind} | {free:.0f} ms | {confined:.0f} ms | {confined - free:.0f} ms | {verdict} |")
    return int(most > TARGET_MS)


def main() -> int:
    with scratch_home(keep=False) as home:
        os.environ.clear()
        os.environ.update(HOME=str(home), PATH=os.defpath, GIT_CONFIG_NOSYSTEM="1")
        (home / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        return anyio.run(measure, home)


if __name__ == "__main__":
    sys.exit(main())
