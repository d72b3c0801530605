"""One walk over a repository, which finds its projects and gives each file to the nearest."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.stack.traversal import layout
from supervisor.stack.traversal.documents import Reader
from supervisor.stack.traversal.manifests import Manifest, read_manifests
from supervisor.stack.traversal.survey import Ecosystem


@dataclass(eq=False)
class Project:
    folder: Path
    names: Collection[str]  # of all that is at its top
    manifests: Sequence[Manifest]
    parent: "Project | None" = None
    files: list[str] = field(default_factory=list)  # regular ones only, from its top
    others: list[str] = field(default_factory=list)  # folders and links

    def lineage(self) -> Iterator["Project"]:
        project: Project | None = self
        while project:
            yield project
            project = project.parent

    def verdict_on(self, folder: Path, ecosystem: Ecosystem) -> bool | None:
        globs = [glob for each in self.manifests if each.ecosystem == ecosystem for glob in each.members]
        return layout.membership(globs, folder.parts[len(self.folder.parts) :])

    def homes(self, ecosystem: Ecosystem) -> list["Project"]:
        """Those whose lockfiles and catalogs apply to it: the monorepos that it is in, outermost first, then itself."""
        homes = [self]
        for above in self.lineage():
            if above is not self and any(above.verdict_on(home.folder, ecosystem) for home in homes):
                homes.insert(0, above)
        return homes


def enclosing_monorepo(folder: Path) -> Path | None:
    """The nearest folder above that declares this one a member, within the same git repository."""
    for below, above in zip((folder, *folder.parents), folder.parents, strict=False):
        if os.path.lexists(below / ".git"):
            break
        reader = Reader(above, above)  # what is wrong with files that prove to be unrelated is not worth a warning
        project = Project(above, (), read_manifests(reader, above, _entries(reader, above)))
        if project.verdict_on(folder, "npm") or project.verdict_on(folder, "pypi"):
            return above
    return None


def find_projects(reader: Reader, top: Path, parent: Project | None = None) -> list[Project]:
    """The one at `top` comes first. Links are never followed, so none can loop or lead outside."""
    projects = []
    pending: list[tuple[Path, Project | None, tuple[str, ...]]] = [(top, None, ())]
    while pending:
        folder, owner, parts = pending.pop()
        entries = _entries(reader, folder)
        if owner is None:
            found = Project(folder, set(entries), read_manifests(reader, folder, entries), parent)
        elif placed := _place(reader, folder, entries, owner, parts):
            found = placed
            owner.others.append("/".join(parts))
        else:
            continue
        if found is not owner:
            projects.append(found)
            parts = ()
        prefix = "".join(f"{part}/" for part in parts)
        for name, entry in entries.items():
            if entry.is_file(follow_symlinks=False):
                found.files.append(prefix + name)
            elif not entry.is_dir(follow_symlinks=False):
                found.others.append(prefix + name)
            elif name not in layout.NEVER:
                pending.append((folder / name, found, (*parts, name)))
    return sorted(projects, key=lambda project: project.folder.parts)


def _place(
    reader: Reader, folder: Path, names: Collection[str], owner: Project, parts: Sequence[str]
) -> Project | None:
    """The project that a folder's files belong to: a new one, `owner`, or none."""
    trial = Reader(reader.top, reader.start)  # an ignored folder earns no warnings
    manifests = [] if parts[-1] == "requirements" else read_manifests(trial, folder, names)
    ecosystems = {manifest.ecosystem for manifest in manifests}
    verdicts = {above.verdict_on(folder, each) for above in owner.lineage() for each in ecosystems}
    # Only `owner` can vouch for a folder called dist: `packages/**` also names each member's build output.
    if layout.is_ignored(parts, names, is_member=any(owner.verdict_on(folder, each) for each in ecosystems)):
        return None
    if True not in verdicts:
        if not any(each.declared or each.members or each.is_broken for each in manifests):
            return owner  # such as a package.json that only says {"type": "module"}
        if False in verdicts or layout.is_specimen(parts):
            return None
    reader.warnings += [warning for warning in trial.warnings if warning not in reader.warnings]
    return Project(folder, set(names), manifests, owner)


def _entries(reader: Reader, folder: Path) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError as error:
        reader.warn(folder, error.strerror or "it cannot be listed")
        return {}
