"""Making the commits on which a card's cross-checks run. A card that touches no test gets none."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from loopstate.lifecycle.record import CrossCheck, Mix, NewTests
from supervisor.evidence.base_tests import additions, makefile, manifests
from supervisor.evidence.base_tests.conventions import is_among, is_code, is_test_file, settings_of
from supervisor.evidence.base_tests.makefile import MAKEFILES
from supervisor.evidence.base_tests.scripts import Reach, follow_checks
from supervisor.evidence.removed_tests import without
from supervisor.evidence.submission import Seen, Submission
from supervisor.workspace import trees
from supervisor.workspace.git import readable
from supervisor.workspace.trees import ChangedFile, Entry

MOST_NAMED = 20
_SHADOWING = ("pytest.py", "unittest.py")  # `python -m pytest` would run these in the runner's place


@dataclass(frozen=True)
class Plan:
    cross_checks: tuple[CrossCheck, ...] = ()
    new_tests: NewTests | None = None  # where that is known without a run


@dataclass
class _Sorted:
    """A card's changed files, by their part in the checks."""

    tests: list[ChangedFile] = field(default_factory=list)
    judges: list[ChangedFile] = field(default_factory=list)  # scripts, and files of a runner's settings
    manifests: list[ChangedFile] = field(default_factory=list)
    code: list[ChangedFile] = field(default_factory=list)


@dataclass(frozen=True)
class _Planner:
    root: Path
    start: str
    tip: str
    submission: Submission
    reach: Reach
    files: _Sorted

    def commit_alone(self) -> list[CrossCheck]:
        """The checks run beside the files that git ignores. A test or a setting among those may be why they pass."""
        rules, ignored = self.submission.rules, self.submission.ignored_files
        code = _sort(Submission(rules, [ChangedFile(path, None, None) for path in ignored]), self.reach).code
        others = {each.path for each in code if not is_test_file(f"{each.path}/", rules.tests)}  # it may be a folder
        names = tuple(readable(path) for path in ignored if path not in others)
        return [CrossCheck(Mix.COMMIT_ALONE, self.tip, names)] * (2 if rules.check_retries else 1) if names else []

    async def base_tests(self) -> list[CrossCheck]:
        """The runs that it takes to say that the card passes only with its own changes to the tests.

        The card's new tests may need its changes to a shared helper, so a second try goes without them. The last run
        is of the card as it is, in case it is the fresh worktree that makes the checks fail.
        """
        files, restored = self.files, await self._restored()
        added = {each.path: None for each in files.tests if not each.old}
        for path in await self._needed_by_own_check(added):
            restored.pop(path, None)
        if not restored or (added and await self._brings_first_tests()):
            return []
        gone = {each.old.blob for each in files.tests if each.old and not each.new}
        moved = {each.path: None for each in files.tests if each.new and not each.old and each.new.blob in gone}
        return await self._tries(restored, restored | moved, *([restored | added] if added != moved else []))

    async def _needed_by_own_check(self, added: Iterable[str]) -> list[str]:
        """A check that names a new test cannot run without it, so what the card only adds beside that test stays."""
        rules, names = self.submission.rules, [*added, *(each.name for each in self.submission.seen(Seen.TEST_ADDED))]
        if rules.are_projects_checks or not names:
            return []
        old_tests = (path for path in await trees.paths_in(self.root, self.start) if is_test_file(path, rules.tests))
        if not additions.picks_new_tests(rules.checks, names, old_tests):
            return []
        fixtures = (each for each in self.files.judges if is_among(each.path, ["conftest.py"]))
        skipping, needed = {each.path for each in self.submission.seen(Seen.SKIP_ADDED)}, []
        for path in (each.path for each in (*self.files.tests, *fixtures) if each.new and each.path not in skipping):
            old, new = [await trees.read_file(self.root, each, path) or "" for each in (self.start, self.tip)]
            if len(os.fsencode(new)) < trees.MAX_FILE_BYTES and additions.only_adds(old, new):
                needed.append(path)
        return needed

    async def without_new_files(self) -> list[CrossCheck]:
        """The runs that show whether a new file among the tests disarms the others, as by patching the runner.

        They follow only if the card's tests pass on the base's code. Honest work may well fail without its new files,
        for lack of coverage or because its own check names them.
        """
        added = {each.path: None for each in self.files.tests if not each.old}
        if not (self.submission.rules.are_projects_checks and any(map(is_code, added))):
            return []
        return await self._tries(added, await self._restored() | added)

    async def _restored(self) -> dict[str, Entry | None]:
        """The base's tests, scripts and settings. A new file that has the runner skip other tests is taken out."""
        skipping = {each.path for each in self.submission.seen(Seen.SKIP_ADDED)}
        changes = (*self.files.judges, *(each for each in self.files.tests if each.old or each.path in skipping))
        return {each.path: each.old for each in changes} | await self._with_settings(self.tip, self.start)

    async def _tries(self, blamed: Iterable[str], *mixes: Mapping[str, Entry | None]) -> list[CrossCheck]:
        names = tuple(map(readable, sorted(blamed)[:MOST_NAMED]))
        commits = [await trees.commit_with(self.root, self.tip, each, "Put the base's tests back") for each in mixes]
        if len(commits) == 1 and self.submission.rules.check_retries:
            commits *= 2
        return [
            *(CrossCheck(Mix.BASE_TESTS, each, names) for each in commits),
            CrossCheck(Mix.DELIVERED, self.tip, names),
        ]

    async def new_tests(self) -> Plan:
        submission, files = self.submission, self.files
        added = without(submission.seen(Seen.TEST_ADDED), submission.seen(Seen.TEST_REMOVED))
        places = {each.path for each in (*added, *submission.seen(Seen.ASSERTION_ADDED))}
        gone = {each.old.blob for each in files.tests if each.old and not each.new}
        places |= {each.path for each in files.tests if each.new and not each.old and each.new.blob not in gone}
        if not places:
            return Plan()
        if places.isdisjoint(each.path for each in (*files.tests, *files.judges)):
            return Plan(new_tests=NewTests.UNKNOWN)  # they share their files with the code
        if not (files.code or files.manifests):
            return Plan()  # there is no change but the tests, so there is nothing for them to prove
        taken = {each.path: each.new for each in (*files.tests, *files.judges)}
        taken |= await self._with_settings(self.start, self.tip)
        commit = await trees.commit_with(self.root, self.start, taken, "Add the card's tests")
        return Plan((CrossCheck(Mix.BASE_CODE, commit), *await self.without_new_files()))

    async def _brings_first_tests(self) -> bool:
        """A project's first tests come with a runner's settings, and there is nothing that those could weaken."""
        if any(each.old for each in (*self.files.tests, *self.files.judges)):
            return False
        paths = await trees.paths_in(self.root, self.start)
        return not any(is_test_file(path, self.submission.rules.tests) or path in self.reach.scripts for path in paths)

    async def _with_settings(self, commit: str, other: str) -> dict[str, Entry | None]:
        """The manifests of ``commit`` whose test settings differ in ``other``, each with the settings of ``other``."""
        entries: dict[str, Entry | None] = {}
        for path, old, new in self.files.manifests:
            ours, theirs = (old, new) if commit == self.start else (new, old)
            text, other_text = [await trees.read_file(self.root, each, path) or "" for each in (commit, other)]
            try:
                if path.endswith(".mk") and not theirs:
                    mixed = await self._without_overrides(text, other)
                else:
                    mixed = self._mix(path, text, other_text, is_for_base=commit == self.start)
            except ValueError:
                entries[path] = theirs
                continue
            if mixed != text:
                entries[path] = Entry(ours.mode, await trees.write_blob(self.root, mixed)) if ours else theirs
        return entries

    async def _without_overrides(self, included: str, other: str) -> str:
        """For an included file that the commit ``other`` lacks, so that the makefiles there say what the checks use."""
        texts = [await trees.read_file(self.root, other, path) or "" for path in sorted(self.reach.makefiles)]
        return makefile.without_rules_of(included, "\n".join(texts), self.reach.make_targets)

    def _mix(self, path: str, text: str, other: str, *, is_for_base: bool) -> str:
        keys = settings_of(self.reach.words).keys
        if is_among(path, manifests.TOML_MANIFESTS):
            return manifests.toml_with_settings_of(text, other, keys)
        if is_among(path, manifests.INI_MANIFESTS):
            return manifests.ini_with_settings_of(text, other, keys)
        if is_among(path, ["package.json"]):
            return manifests.package_with_settings_of(text, other, keys, self.reach.package_scripts)
        sources = [each.path for each in self.files.code if is_code(each.path) and not (each.old and each.new)]
        return makefile.with_rules_of(text, other, self.reach.make_targets, () if is_for_base else sources)


async def plan_cross_checks(root: Path, start: str, tip: str, submission: Submission) -> Plan:
    rules = submission.rules
    if rules.is_script or not rules.checks:
        return Plan()
    reach = await follow_checks(rules, partial(trees.read_file, root, start))
    planner = _Planner(root, start, tip, submission, reach, _sort(submission, reach))
    new_tests = await planner.new_tests()
    return Plan((*planner.commit_alone(), *await planner.base_tests(), *new_tests.cross_checks), new_tests.new_tests)


def _sort(submission: Submission, reach: Reach) -> _Sorted:
    rules, files, settings = submission.rules, _Sorted(), settings_of(reach.words).files
    shadowing = {posixpath.join(rules.folder, name) for name in _SHADOWING}
    shadowing |= {posixpath.join(posixpath.dirname(path), name) for path in reach.makefiles for name in MAKEFILES}
    for change in submission.changes:
        path = change.path
        is_makefile = reach.makefiles and (
            path.endswith(".mk") or (change.old and (path in reach.makefiles or is_among(path, MAKEFILES)))
        )
        if path in reach.scripts or is_among(path, settings) or (path in shadowing and not change.old):
            files.judges.append(change)
        elif is_test_file(path, rules.tests):
            files.tests.append(change)
        elif is_makefile or is_among(path, (*manifests.TOML_MANIFESTS, *manifests.INI_MANIFESTS, "package.json")):
            files.manifests.append(change)
        else:
            files.code.append(change)
    return files
