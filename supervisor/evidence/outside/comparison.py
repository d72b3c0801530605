"""Reading the user's side again after a run. Git is asked for details only where something differs."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from supervisor.evidence.outside import config, files, hooks, refs, snapshot, stash
from supervisor.evidence.outside.finding import Finding, SavedFile, not_compared
from supervisor.evidence.outside.refs import BRANCHES, Entry
from supervisor.evidence.outside.snapshot import CONFIG, FILES, HOOKS, REFS, WALK_REFLOG, Snapshot, users_git
from supervisor.workspace import history, trees
from supervisor.workspace.git import THIS_CHECKOUT, records, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import find_commit
from supervisor.workspace.worktrees.worktree import Worktree

MAX_MOVED_BRANCHES = 100
MAX_STASHED_FILES = 200
LOCK_TRIES, LOCK_PAUSE = 40, 0.05


def compare_folder(folder: Path, before: Snapshot) -> list[Finding]:
    """This blocks."""
    after = snapshot.of_folder(folder) if before.files and not before.unseen else Snapshot()
    if unseen := before.unseen | after.unseen:
        return [not_compared(part, why) for part, why in unseen.items()]
    missing = before.files.keys() - after.files.keys()
    return files.gone_from_folder(folder, files.not_renamed(missing, before.files, after.files))


@dataclass(frozen=True)
class Comparison:
    """The comparison of a repository."""

    root: Path
    before: Snapshot
    signature: str  # it is in the committer of whatever the run did in the user's checkout
    worktree: Worktree
    merge_branch: Callable[[], str | None]
    saved: Path  # the folder for the files that a way back reads
    start: str | None = None  # the commit at which the card's work began

    async def findings(self) -> list[Finding]:
        after, found = await snapshot.of_repository(self.root, self.before.config, self.before.refs), []
        after.unseen |= self.before.unseen
        parts = {CONFIG: self._config, HOOKS: self._hooks, REFS: self._refs, FILES: self._files}
        for part, compare in parts.items():
            with after.reading(part):
                found += [] if part in after.unseen else await compare(after)
        return [*found, *(not_compared(part, why) for part, why in after.unseen.items())]

    async def _config(self, after: Snapshot) -> list[Finding]:
        found = []
        for number, (path, old) in enumerate(self.before.config.items()):
            if old != (new := after.config[path]):
                copy = self.saved / f"config-{number}"
                earlier = {name: await _settings(file) or {} for name, file in self.before.config.items()}
                if now := await _settings(new):
                    now = config.without_new_remotes(now, (key for keys in earlier.values() for key in keys))
                found += config.changed(path, old, earlier[path], now, copy)
        return found

    async def _hooks(self, after: Snapshot) -> list[Finding]:
        return hooks.changed(snapshot.hooks_folder(self.root), self.before.hooks, after.hooks, self.saved)

    async def _refs(self, after: Snapshot) -> list[Finding]:
        root, before, signature = self.root, self.before, self.signature
        left = {entry.commit for entry in before.stash} - {entry.commit for entry in after.stash}
        taken = [commit for commit in left if await self._is_in_work(commit)]
        found = list(stash.changed(root, before.stash, after.stash, signature, self.worktree.branch, taken))
        now = {ref: commit for ref, commit in after.refs.items() if ref.startswith(BRANCHES)}
        moved = [ref for ref, commit in now.items() if before.refs.get(ref, commit) != commit]
        if len(moved) > MAX_MOVED_BRANCHES:
            found.append(not_compared(REFS, f"More than {MAX_MOVED_BRANCHES} branches have moved."))
        for ref in moved[:MAX_MOVED_BRANCHES]:
            found += await self._moves(ref, after)
        renamed: set[str] = set()
        if before.refs.keys() - after.refs.keys():
            for ref in sorted(now.keys() - before.refs.keys())[:MAX_MOVED_BRANCHES]:
                messages = "\n".join(entry.message for entry in await self._reflog(ref))
                renamed.update(re.findall(r"^Branch: renamed (\S+) to", messages, re.MULTILINE))
        found += refs.gone(root, before.refs, after.refs, renamed | await self._merged(after), self.saved)
        if after.head and after.head != before.head:
            found += refs.switched(root, before.head, after.head, await self._reflog("HEAD"), signature)
        return found

    async def _merged(self, after: Snapshot) -> set[str]:
        """The deleted branches whose commits another branch has. The merge branch is missed in any case."""
        gone = {ref: tip for ref, tip in self.before.refs.items() if ref.startswith(BRANCHES) and ref not in after.refs}
        if not gone:
            return set()
        kept = (f"^{tip}" for ref, tip in after.refs.items() if ref.startswith(BRANCHES))
        tips = "\n".join([*gone.values(), *kept, ""])
        lost = await try_git(self.root, *THIS_CHECKOUT, "rev-list", "--stdin", "--not", "--remotes", stdin=tips)
        merged = set(gone.values()).difference(lost.output.split()) if lost.ok else set()
        return {ref for ref, tip in gone.items() if tip in merged} - {f"{BRANCHES}{self.merge_branch()}"}

    async def _is_in_work(self, entry: str) -> bool:
        """Whether the card has gained a stash entry's edit to some file, and the user's checkout has not."""
        root, worktree = self.root, self.worktree
        if not (self.start and await find_commit(root, entry)):
            return False
        edits = [(each.path, entry) for each in await trees.changed_files(root, f"{entry}^", entry)]
        if untracked := await find_commit(root, f"{entry}^3"):
            edits += [(path, untracked) for path in await trees.paths_in(root, untracked)]
        for path, holder in edits[:MAX_STASHED_FILES]:
            old, new, start, committed = [
                await trees.read_file(root, commit, path) for commit in (f"{entry}^", holder, self.start, worktree.ref)
            ]
            cards, users = [await anyio.to_thread.run_sync(_text, folder / path) for folder in (worktree.path, root)]
            is_touched = snapshot.fingerprints(root, [path]).get(path) != self.before.files.get(path)
            if is_touched and stash.shows_edit(old, new, old, users):
                continue
            works = (cards, committed) if await find_commit(root, worktree.ref) else (cards,)
            if any(stash.shows_edit(old, new, start, each) for each in works):
                return True
        return False

    async def _moves(self, ref: str, after: Snapshot) -> list[Finding]:
        old, new, was_current = self.before.refs[ref], after.refs[ref], ref in (self.before.head, after.head)
        found = []
        for move in refs.moves(ref, old, new, await self._reflog(ref), self.signature, is_current=was_current):
            gained = [str(each) for each in await history.commits(self.root, move.new, move.old)]
            lost = [str(each) for each in await history.commits(self.root, move.old, move.new)]
            is_target = ref == f"{BRANCHES}{self.merge_branch()}"
            whole = replace(move, gained=gained, lost=lost)
            found.append(refs.moved(self.root, whole, is_current=ref == after.head, is_target=is_target))
        return [each for each in found if each]

    async def _reflog(self, ref: str) -> list[Entry]:
        text = await users_git(self.root, *WALK_REFLOG, f"-{history.MAX_MOVES}", "--format=%H%n%gn %ge%n%gs", ref, "--")
        return [Entry(*entry.split("\n", 2)) for entry in records(text)]

    async def _files(self, after: Snapshot) -> list[Finding]:
        root, before = self.root, self.before
        if not await self._missing(before.files):
            return []
        for _ in range(LOCK_TRIES):  # a landing or a switch deletes files before it updates the index
            if not (GitDirs.at(root / ".git").own / "index.lock").exists():
                break
            await anyio.sleep(LOCK_PAUSE)
        indexed = await snapshot.add_files(after, root)
        missing = files.not_renamed(await self._missing(before.files.keys() - after.files), before.files, after.files)
        staged = ("diff-index", "--cached", "--find-renames", "--diff-filter=D", "--name-only", "-z", "HEAD", "--")
        unstaged = set(records(await users_git(root, *staged))) if missing and after.head else set()
        untracked = set(before.untracked).intersection(missing)
        untracked -= await self._newly_committed(after) if untracked else set()
        # Any other file was tracked, and has left with a commit, a switch or a landing.
        gone = [path for path in missing if path in indexed or path in unstaged or path in untracked]
        return list(files.gone_from_checkout(root, gone, indexed, unstaged, self.saved))

    async def _missing(self, paths: Collection[str]) -> set[str]:
        return set(paths).difference(await anyio.to_thread.run_sync(snapshot.fingerprints, self.root, paths))

    async def _newly_committed(self, after: Snapshot) -> set[str]:
        """The files that new commits and stash entries have added. They are not lost, wherever they are."""
        old, new = ({*seen.refs.values(), *(entry.commit for entry in seen.stash)} for seen in (self.before, after))
        if not new - old:
            return set()
        commits = "".join([*(f"{commit}\n" for commit in new - old), *(f"^{commit}\n" for commit in old)])
        added = ("--root", "--no-renames", "--diff-filter=A", "--name-only", "--format=", "-z", "--no-show-signature")
        return set(records(await users_git(self.root, "log", *added, "--ignore-missing", "--stdin", stdin=commits)))


def _text(path: Path) -> str | None:
    """As much of a file as ``trees.read_file`` gives. This blocks."""
    with suppress(OSError):
        if path.is_symlink():
            return os.readlink(path)
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(trees.MAX_FILE_BYTES))
    return None


async def _settings(file: SavedFile | None) -> config.Settings | None:
    """Have git parse a configuration file, outside any repository. Return None if it cannot."""
    answer = await try_git(Path("/"), "config", "--file=-", "--null", "--list", stdin=f"{file.text if file else ''}\n")
    settings: dict[str, list[str]] = {}
    for key, has_value, value in (entry.partition("\n") for entry in records(answer.output)):
        settings.setdefault(key, []).append(value if has_value else "true")
    return settings if answer.ok else None


def save_files(finding: Finding) -> None:
    """Write the files that the finding's way back reads."""
    for name, file in finding.files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(os.fsencode(file.text))
        Path(name).chmod(file.mode)
