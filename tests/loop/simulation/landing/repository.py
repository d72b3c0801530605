"""A real repository, and what people and agents do in it.

Every edit adds a line that is found nowhere else and that names its owner, so a line tells whose work it is.
"""

import itertools
import os
import subprocess
from typing import NamedTuple

from supervisor.workspace.repository import WORKTREES

USER = "user"  # the owner of the lines that belong to no card
# With these, the same history always makes the same commits.
VARIABLES = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Owner", "EMAIL": "owner@example.invalid", "DATE": "1000000000 +0000"}.items()
}


class Line(NamedTuple):
    file: str
    text: str

    @property
    def owner(self):
        return self.text.split()[0]


class Diff(NamedTuple):
    added: frozenset[Line]
    removed: frozenset[Line] = frozenset()

    @classmethod
    def read(cls, patch):
        file, lines = None, {"+": set(), "-": set()}
        for row in patch.splitlines():
            if row.startswith("diff --git "):
                file = row.rpartition(" b/")[2]
            elif row[:1] in lines and not row.startswith(("+++", "---")):
                lines[row[0]].add(Line(file, row[1:]))
        return cls(frozenset(lines["+"]), frozenset(lines["-"]))

    def applied_to(self, lines):
        return (lines - self.removed) | self.added


def git(cwd, *arguments, check=True, env=None):
    command = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *arguments]
    env = {**os.environ, **VARIABLES, **(env or {})}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=check)


def create(root, cards):
    """Each card has a file of its own. There are two commits, so that the user has one to take back."""
    git(root, "init", "--quiet", "--template=", "--initial-branch=main")
    for files in (cards, ["latest"]):
        for file in files:
            (root / file).write_text("".join(f"{USER} {file} {letter}\n" for letter in "abc"))
        git(root, "add", "--all")
        git(root, "commit", "--message=Start")


class Repository:
    def __init__(self, root):
        self.root = root
        self._serials, self._lines = itertools.count(1), {}

    @property
    def main(self):
        return (self.root / ".git/refs/heads/main").read_text().strip()

    def worktree(self, card):
        return self.root / WORKTREES / card

    def head(self, folder):
        return git(folder, "rev-parse", "HEAD").stdout.strip()

    def steps(self, before, after):
        """Both commits, and all between them. First parents would miss a predecessor that a stacked card has merged."""
        between = git(self.root, "rev-list", "--topo-order", "--reverse", f"{before}..{after}").stdout.split()[:-1]
        return [before, *between, after]

    def lines(self, commit):
        if commit not in self._lines:
            rows = git(self.root, "grep", "", commit).stdout.splitlines()
            self._lines[commit] = frozenset(Line(*row.split(":")[1:]) for row in rows)
        return self._lines[commit]

    def commit(self, folder, owner, *options, file=None):
        """Add a line to ``file``, or to a new one."""
        text = f"{owner} {next(self._serials)}"
        file = file or text.replace(" ", ".")
        with (folder / file).open("a") as opened:
            opened.write(f"{text}\n")
        git(folder, "add", file)
        git(folder, "commit", f"--message={text}", *options)

    def reset_main(self):
        """Take back its last commit, unless that is its first."""
        git(self.root, "reset", "--hard", "HEAD~", check=False)

    def merge(self, card, *, squash=False, env=None):
        """Merge the card's branch into main. Whoever meets a conflict gives up."""
        how = "--squash" if squash else "--no-edit"
        if git(self.root, "merge", how, f"lane/{card}", check=False, env=env).returncode:
            git(self.root, "reset", "--hard")
        elif squash:
            git(self.root, "commit", f"--message=Squash {card}", check=False)
