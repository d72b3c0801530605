"""Git's patches as typed values: which files changed, how, and on which lines."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace.git import SUBMODULE_MODE, git
from supervisor.workspace.repository import find_commit

PIECE_BYTES = 256 * 1024
LONGEST_LINE = 8 * 1024

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_HEADER_FIELD = re.compile(
    r"^((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|index|Binary files) (.*)", re.MULTILINE
)
# An attribute such as `* -diff` makes text look binary, which would hide a change from whoever reads the patch. Git
# finds no .gitattributes when it runs in its own directory, takes that for the work tree, and has no index.
_IGNORE_ATTRIBUTES = ("--git-dir=.", "--work-tree=.", "-c", "core.attributesFile=/dev/null", "-c", "attr.tree=")
_IGNORE_ATTRIBUTES_ENV = {"GIT_INDEX_FILE": "meerkat-no-index", "GIT_ATTR_NOSYSTEM": "1"}
# `diff-tree` ignores most of the settings that `git diff` follows. These options override the rest.
_DIFF = (
    *("-c", "core.bigFileThreshold=512m", "diff-tree", "--patch", "--unified=0", "--find-renames", "-l1000"),
    *("--indent-heuristic", "--submodule=short", "--ignore-submodules=none", "--end-of-options"),
)


class Status(StrEnum):
    ADDED = "added"
    DELETED = "deleted"
    MODIFIED = "modified"
    RENAMED = "renamed"
    COPIED = "copied"


class LineKind(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    SAME = "same"


class Line(NamedTuple):
    kind: LineKind
    old: int | None  # its number before the change, None if it was added
    new: int | None  # its number after the change, None if it was removed
    text: str  # without the leading +, - or space


@dataclass(frozen=True)
class Hunk:
    header: str  # the whole line that starts with @@
    old_start: int
    new_start: int
    body: str  # as git wrote it, with a newline before each line

    def lines(self) -> Iterator[Line]:
        """Number the lines on demand, because most hunks need no closer look."""
        old, new = self.old_start, self.new_start
        for row in self.body.split("\n")[1:]:
            if row.startswith("+"):
                yield Line(LineKind.ADDED, None, new, row[1:])
                new += 1
            elif row.startswith("-"):
                yield Line(LineKind.REMOVED, old, None, row[1:])
                old += 1
            elif not row.startswith("\\"):  # git's remark "\ No newline at end of file"
                yield Line(LineKind.SAME, old, new, row[1:])
                old, new = old + 1, new + 1


@dataclass(frozen=True)
class FileChange:
    """One file's part of a patch. A file that becomes a link, or the reverse, appears twice: deleted, then added."""

    old_path: str | None  # None if the file was added
    new_path: str | None  # None if the file was deleted
    status: Status
    is_binary: bool = False
    old_mode: str | None = None  # such as "100644". A rename that changes nothing else has no modes
    new_mode: str | None = None
    hunks: tuple[Hunk, ...] = ()

    @property
    def path(self) -> str:
        """The new path, or the old one of a deleted file."""
        return self.new_path or self.old_path or ""

    @property
    def is_mode_changed(self) -> bool:
        return bool(self.old_mode and self.new_mode) and self.old_mode != self.new_mode

    def lines(self, kind: LineKind | None = None) -> Iterator[Line]:
        """The lines of all hunks, or only those of one kind."""
        return (line for hunk in self.hunks for line in hunk.lines() if kind in (None, line.kind))


@dataclass(frozen=True)
class Patch:
    files: tuple[FileChange, ...]


class PatchReader:
    """Parses a patch as it comes, in pieces of a bounded size. A long file's change comes in several pieces."""

    def __init__(self, on_piece: Callable[[FileChange], None]) -> None:
        self._on_piece = on_piece
        self._pending = b""

    def feed(self, chunk: bytes) -> None:
        self._pending += chunk
        if len(self._pending) < PIECE_BYTES:
            return
        if (cut := self._pending.rfind(b"\ndiff --git ") + 1) > 0:
            self._parse(self._pending[:cut])
            self._pending = self._pending[cut:]
        if len(self._pending) >= PIECE_BYTES:
            self._cut_within_file()

    def finish(self) -> None:
        self._parse(self._pending)

    def _parse(self, text: bytes) -> tuple[FileChange, ...]:
        files = parse_patch(text.decode(errors="replace")).files
        for file in files:
            self._on_piece(file)
        return files

    def _cut_within_file(self) -> None:
        """Hand over the whole lines, and go on under the same file's header. The middle of a long line is dropped."""
        whole, _, rest = self._pending.rpartition(b"\n")
        header = whole.partition(b"\n@@")[0]
        (file,) = self._parse(whole)
        last = file.hunks[-1]
        old = last.old_start + last.body.count("\n-") + last.body.count("\n ")
        new = last.new_start + last.body.count("\n+") + last.body.count("\n ")
        self._pending = b"%b\n@@ -%d +%d @@\n%b" % (header, old, new, rest[:LONGEST_LINE])


async def scan_patch(repo: Path, start: str, tip: str, on_piece: Callable[[FileChange], None]) -> None:
    """Go through the lines that changed between two commits, whatever git's settings and ``.gitattributes`` say.

    The hunks have no context. Paths are relative to the top of the checkout. The changes inside a submodule come last,
    if its copy in ``repo`` has both commits.
    """
    moved: list[FileChange] = []

    def take(file: FileChange) -> None:
        on_piece(file)
        if file.old_mode == file.new_mode == SUBMODULE_MODE:
            moved.append(file)

    git_dir, reader = Path(await git(repo, "rev-parse", "--absolute-git-dir")), PatchReader(take)
    await git(git_dir, *_IGNORE_ATTRIBUTES, *_DIFF, start, tip, "--", env=_IGNORE_ATTRIBUTES_ENV, on_output=reader.feed)
    reader.finish()
    for submodule in moved:
        await _scan_inside(repo, submodule, on_piece)


def parse_patch(text: str) -> Patch:
    """Parse the output of ``git diff`` with the prefixes ``a/`` and ``b/``. The text may be cut off anywhere."""
    # Every line of content starts with +, - or a space, so none can be mistaken for a header.
    parts = f"\n{text}".removesuffix("\n").split("\ndiff --git ")[1:]
    return Patch(tuple(_parse_file(part) for part in parts))


async def _scan_inside(repo: Path, submodule: FileChange, on_piece: Callable[[FileChange], None]) -> None:
    checkout = Path(await git(repo, "rev-parse", "--show-toplevel")) / submodule.path
    commits = [line.text.removeprefix("Subproject commit ") for line in submodule.lines()]
    if not commits or not (checkout / ".git").exists() or not all([await find_commit(checkout, c) for c in commits]):
        return

    def from_top(file: FileChange) -> None:
        old, new = (path and f"{submodule.path}/{path}" for path in (file.old_path, file.new_path))
        on_piece(replace(file, old_path=old, new_path=new))

    await scan_patch(checkout, commits[0], commits[1], from_top)


def _parse_file(part: str) -> FileChange:
    header, *hunks = part.split("\n@@")
    names, _, rest = header.partition("\n")
    fields: dict[str, str] = dict(_HEADER_FIELD.findall(rest))
    status, old_path, new_path = _status_and_paths(names, fields)
    unchanged_mode = fields.get("index", "").partition(" ")[2] or None
    return FileChange(
        old_path,
        new_path,
        status,
        is_binary="Binary files" in fields or "\nGIT binary patch" in header,
        old_mode=fields.get("old mode") or fields.get("deleted file mode") or unchanged_mode,
        new_mode=fields.get("new mode") or fields.get("new file mode") or unchanged_mode,
        hunks=tuple(filter(None, (_parse_hunk(f"@@{hunk}") for hunk in hunks))),
    )


def _status_and_paths(names: str, fields: dict[str, str]) -> tuple[Status, str | None, str | None]:
    for verb, status in (("rename", Status.RENAMED), ("copy", Status.COPIED)):
        if f"{verb} from" in fields and f"{verb} to" in fields:
            return status, _unquote(fields[f"{verb} from"]), _unquote(fields[f"{verb} to"])
    # The line holds the same name twice. It is split in the middle, because a name may hold spaces.
    path = _unquote(names[len(names) // 2 + 1 :]).removeprefix("b/")
    if "new file mode" in fields:
        return Status.ADDED, None, path
    if "deleted file mode" in fields:
        return Status.DELETED, path, None
    return Status.MODIFIED, path, path


def _parse_hunk(text: str) -> Hunk | None:
    """Return None for a hunk that was cut off within its header."""
    header, newline, body = text.partition("\n")
    numbers = _HUNK_HEADER.match(header)
    return Hunk(header, int(numbers[1]), int(numbers[2]), newline + body) if numbers else None


def _unquote(name: str) -> str:
    """Undo the C-style quoting that git gives a name with a quote, a backslash or a control character."""
    if not name.startswith('"'):
        return name
    raw = name[1:-1].encode(errors="replace").decode("unicode_escape", errors="replace")
    return raw.encode("latin-1", errors="replace").decode(errors="replace")
