"""Files that are gone from the user's checkout, or from a plain folder. Pure."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from os.path import basename
from pathlib import Path

from supervisor.evidence.outside.finding import MAX_IN_COMMAND, Finding, SavedFile
from supervisor.workspace.git import git_command, listed

CODE = "files_gone"
_NO_COPY = "Git has no copy, so only a backup can bring them back."
# Editors and file managers make and delete these by themselves.
_PASSING = re.compile(r".*(~|\.sw[a-p]|\.tmp|\.crdownload)|\.#.*|#.*#|\.~lock\..*|~\$.*|\.DS_Store|\.nfs\w+")


def not_renamed(missing: Iterable[str], before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Those of the missing files that have not turned up elsewhere. The mappings give each path's fingerprint."""
    new = {path: fingerprint for path, fingerprint in after.items() if path not in before}
    fingerprints, names = set(new.values()), {basename(path) for path in new} - {""}
    return sorted(
        path
        for path in missing
        if not (before[path] in fingerprints or basename(path) in names or _PASSING.fullmatch(basename(path)))
    )


def gone_from_folder(folder: Path, paths: Sequence[str]) -> list[Finding]:
    """A card works in the folder itself, so deleting files there may be just what it was asked to do."""
    what = f"Files were deleted from {folder} during a run: {listed(paths)}. {_NO_COPY}"
    return [Finding(CODE, what, path=paths[0], is_damage=False)] if paths else []


def gone_from_checkout(
    root: Path, paths: Sequence[str], indexed: Collection[str], unstaged: Collection[str], saved: Path
) -> Iterator[Finding]:
    """Git has the ``indexed`` paths in its index, and the ``unstaged`` ones only in HEAD. It has none of the others."""
    for name, known, options in (("index", indexed, ()), ("head", unstaged, ("--staged", "--worktree"))):
        if not (gone := [path for path in paths if path in known]):
            continue
        which, files = ["--", *gone], {}
        if len(gone) > MAX_IN_COMMAND or not all(map(str.isprintable, gone)):
            file = str(saved / f"gone-from-{name}")
            which, files = [f"--pathspec-from-file={file}", "--pathspec-file-nul"], {file: SavedFile("\0".join(gone))}
        what = f"Tracked files were deleted from {root} during a run: {listed(gone)}."
        way_back = git_command(root, "--literal-pathspecs", "restore", *options, *which)
        yield Finding(CODE, what, way_back, path=gone[0], files=files)
    if gone := [path for path in paths if path not in indexed and path not in unstaged]:
        what = f"Untracked files were deleted from {root} during a run: {listed(gone)}. {_NO_COPY}"
        yield Finding(CODE, what, path=gone[0])
