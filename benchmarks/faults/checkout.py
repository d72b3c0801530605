"""A user's repository with uncommitted edits, and what git says of it afterwards."""

import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchmarks.faults.tally import Gain

COMMITTED = ("README", "cards/README", "staged", "cards/unstaged", "both", "deleted")


@dataclass(frozen=True)
class Checkout:
    folder: Path
    env: Mapping[str, str]

    def create(self) -> None:
        (self.folder / "cards").mkdir(parents=True)
        self._git("init", "--initial-branch=main")
        self._git("config", "user.name", "Campaign")
        self._git("config", "user.email", "campaign@localhost")
        self.write("Committed", *COMMITTED)
        self._git("add", ".")
        self._git("commit", "--message=Begin")
        self.write("Staged", "staged", "both", "cards/added")
        self._git("add", ".")
        self.write("Not staged", "cards/unstaged", "both", "untracked", "cards/untracked")
        (self.folder / "deleted").unlink()

    def write(self, line: str, *paths: str) -> None:
        for path in paths:
            (self.folder / path).write_text(f"{line}\n")

    def edits(self) -> dict[str, str]:
        """All that the checkout holds beyond its commit. No landing changes any of it."""
        untracked = self._git("ls-files", "--others", "--exclude-standard").splitlines()
        edits = {
            "the branch": self._git("branch", "--show-current"),
            "the staged edits": self._git("diff", "--cached"),
            "the unstaged edits": self._git("diff"),
            **{path: (self.folder / path).read_text() for path in untracked},
            **{f".git/{lock.name}": "" for lock in self.folder.glob(".git/*.lock")},
        }
        return {f"{self.folder}: {name}": content for name, content in edits.items()}

    def gains(self) -> Iterator[Gain]:
        """Each file that each move of main changed, oldest first."""
        moves = [line.split()[:2] for line in (self.folder / ".git/logs/refs/heads/main").read_text().splitlines()[1:]]
        starts = [*(old for old, _ in moves), self._git("rev-parse", "main")]
        for (old, new), next_start in zip(moves, starts[1:], strict=True):
            if next_start == old:  # git was killed after it had logged the move, and before it made it
                continue
            for path, commit in self._last_commits(old, new).items():
                commits = (commit, *self._git("rev-parse", f"{commit}^@").split()[1:])
                yield Gain(path.removeprefix("cards/"), self._git("show", f"{new}:{path}", check=False), commits, new)

    def cards_on_main(self) -> list[str]:
        return self._git("ls-tree", "--name-only", "main:cards").splitlines()

    def _last_commits(self, old: str, new: str) -> dict[str, str]:
        """For each file that a move changed, the commit of ``_line`` with which its card's part of the move ends.

        A card that was fast-forwarded has its own commits in that line, even those that change no file of the move.
        """
        of_move, paths, last = self._changed(old, new), list[str](), dict[str, str]()
        for before, commit in pairwise(self._line(old, new)):
            paths = [path for path in self._changed(before, commit) if path in of_move] or paths
            last |= dict.fromkeys(paths, commit)
        return last

    def _line(self, old: str, new: str) -> list[str]:
        """The commits by which a move leads from ``old`` to ``new``, one card after another.

        First parents will not do. A stacked card that has merged its reworked predecessor has its own outdated tip
        as its first parent. Such a parent is known by a file that is neither as it was nor as it is now.
        """

        def is_outdated(commit: str) -> bool:
            return not set(self._changed(old, commit)).isdisjoint(self._changed(commit, new))

        gained, line = self._git("rev-list", f"{old}..{new}").split(), [new]
        while (parent := min(self._git("rev-parse", f"{line[-1]}^@").split(), key=is_outdated)) in gained:
            line.append(parent)
        return [old, *reversed(line)]

    def _changed(self, old: str, new: str) -> list[str]:
        return self._git("diff", "--name-only", "--no-renames", old, new).splitlines()

    def _git(self, *arguments: str, check: bool = True) -> str:
        env = {**self.env, "GIT_DEFAULT_REF_FORMAT": "files"}  # since `gains` reads the reflog's file
        done = subprocess.run(["git", *arguments], cwd=self.folder, env=env, check=check, capture_output=True)
        return done.stdout.decode().strip()
