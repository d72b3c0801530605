"""Hooks that were added, changed or removed. Git runs them as the user, at the user's next commit. Pure."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from supervisor.evidence.outside.finding import Finding, SavedFile
from supervisor.workspace.git import listed

CODE = "hooks_changed"


def changed(
    folder: Path, before: Mapping[str, SavedFile], after: Mapping[str, SavedFile], saved: Path
) -> list[Finding]:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    if not names:
        return []
    changes, commands, files = [], [["mkdir", "-p", str(folder)]] if not after else [], {}
    for name in names:
        old, path, copy = before.get(name), str(folder / name), str(saved / "hooks" / name)
        changes.append(f"{name} was {'added' if old is None else 'changed' if name in after else 'removed'}")
        commands += [["rm", "-f", path]] if name in after else []
        if old and old.link:
            commands.append(["ln", "-s", old.link, path])
        elif old:
            commands.append(["cp", "-p", copy, path])
            files[copy] = old
    what = f"Git's hooks in {folder} changed during a run: {listed(changes)}."
    occasion = max((after[name].written_at for name in names if name in after), default=0)
    way_back = " && ".join(map(shlex.join, commands))
    return [Finding(CODE, what, way_back, path=str(folder), occasion=occasion, files=files)]
