"""Reading a card's work from git into a ``Submission``, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from supervisor.evidence.added_skips import find_skips
from supervisor.evidence.conflict_markers import SIZE_ATTRIBUTE, find_markers
from supervisor.evidence.escaping_links import find_links
from supervisor.evidence.large_files import find_large
from supervisor.evidence.own_secrets import find_own_secrets
from supervisor.evidence.removed_tests import find_tests
from supervisor.evidence.secrets import find_secrets
from supervisor.evidence.submission import Rules, Seen, Sighting, Submission
from supervisor.workspace import trees
from supervisor.workspace.git import SUBMODULE_MODE, git
from supervisor.workspace.objects import Window, scan_new_objects
from supervisor.workspace.patch import FileChange, Status, scan_patch
from supervisor.workspace.repository import find_commit

MAX_SIGHTINGS = 50_000


class _Sightings:
    def __init__(self) -> None:
        self._kept: dict[Sighting, None] = {}  # windows overlap, so one may be seen twice

    def add(self, *found: Iterable[Sighting]) -> None:
        for sightings in found if len(self._kept) <= MAX_SIGHTINGS else ():
            self._kept |= dict.fromkeys(sightings)

    def all(self) -> list[Sighting]:
        if len(self._kept) > MAX_SIGHTINGS:
            raise trees.TooLarge(f"It has more than {MAX_SIGHTINGS:,} tests, secrets and other places to look at.")
        return list(self._kept)


async def read_submission(checkout: Path, start: str, tip: str, rules: Rules, *, is_staged: bool = False) -> Submission:
    """``tip`` is a commit, or the staged tree. Raises ``WorkspaceError`` if the work cannot be read to its end."""
    changes, in_lines = await trees.changed_files(checkout, start, tip), _Sightings()

    renamed = set()

    def read_lines(file: FileChange) -> None:
        renamed.update([file.path] if file.status == Status.RENAMED else [])
        in_lines.add(find_markers(file), find_links(file))
        if not (is_staged or rules.is_script):
            in_lines.add(find_tests(file, rules), find_skips(file))

    if changes:
        await scan_patch(checkout, start, tip, read_lines)
    in_objects = _at_every_path(await read_objects(checkout, start, tip, rules, () if is_staged else changes), changes)
    return Submission(
        rules, changes, [*await _without_meant_markers(checkout, in_lines.all()), *in_objects], frozenset(renamed)
    )


async def read_objects(
    checkout: Path, start: str, tip: str, rules: Rules, changes: Sequence[trees.ChangedFile]
) -> list[Sighting]:
    """The secrets and large files in any commit of the range, or of a submodule among its ``changes``.

    A secret that ``start`` has already is no news.
    """
    found = _Sightings()

    def read(window: Window) -> None:
        found.add(find_own_secrets(window, rules.secrets), find_secrets(window), find_large(window))

    await scan_new_objects(checkout, start, tip, read)
    known = await trees.found_in(checkout, start, {each.value for each in found.all() if each.value})
    sightings = [each for each in found.all() if each.value not in known]
    for path, old, new in changes:
        if old and new and old.mode == new.mode == SUBMODULE_MODE:
            inside = await _read_submodule(checkout / path, old.blob, new.blob, rules)
            sightings += [each._replace(path=each.path and f"{path}/{each.path}") for each in inside]
    return sightings


async def _read_submodule(inner: Path, old: str, new: str, rules: Rules) -> list[Sighting]:
    """Only the user's own secrets count, since the commits may well be those of the submodule's authors."""
    if not (
        rules.secrets and (inner / ".git").exists() and all([await find_commit(inner, each) for each in (old, new)])
    ):
        return []
    found = await read_objects(inner, old, new, rules, await trees.changed_files(inner, old, new))
    return [each for each in found if each.what == Seen.OWN_SECRET]


def _at_every_path(sightings: Sequence[Sighting], changes: Sequence[trees.ChangedFile]) -> list[Sighting]:
    """Git names an object once, although several files may have that content."""
    paths = defaultdict(list)
    for change in changes:
        if change.new:
            paths[change.new.blob].append(change.path)
    return [each._replace(path=path) for each in sightings for path in paths.get(each.object_id, [each.path])]


async def _without_meant_markers(checkout: Path, sightings: list[Sighting]) -> list[Sighting]:
    if not (paths := {each.path for each in sightings if each.what == Seen.MARKER_ADDED}):
        return sightings
    asked = "".join(f"{path}\0" for path in paths)
    fields = (await git(checkout, "check-attr", "-z", "--stdin", SIZE_ATTRIBUTE, stdin=asked)).split("\0")
    meant = {path for path, size in zip(fields[::3], fields[2::3], strict=False) if size.isdigit() and size != "7"}
    return [each for each in sightings if each.what != Seen.MARKER_ADDED or each.path not in meant]
