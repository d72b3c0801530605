"""From one workspace's signals to findings: which library is which skill, and how sure that is. Pure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from supervisor.foundation.text import count
from supervisor.stack.libraries import Libraries, Library
from supervisor.stack.traversal.survey import Dependency, Workspace

NAMED_FILES = 3
_CONFIG_ENDING = re.compile(r"\.config\.\w+|rc(?:\.\w+)?|\.(?:json|toml|ini)")


@dataclass(frozen=True)
class Finding:
    library: str
    workspace: str | None  # None where it was only said
    skill: str | None = None
    other_skills: Sequence[str] = ()  # which could fit too
    is_strong: bool = False  # two signals: a manifest, and a config file or an import
    evidence: Sequence[str] = ()
    weight: int = 0  # files that use or configure it
    is_wired: bool = False  # the workspace is built with it
    major: int | None = None
    is_npm: bool = True
    is_plugin: bool = False

    @property
    def outcome(self) -> str:
        return "absent" if self.skill is None else "ambiguous" if self.other_skills else "mapped"


def findings_in(workspace: Workspace, libraries: Libraries, *, is_monorepo: bool = False) -> list[Finding]:
    npm = [dependency for dependency in workspace.dependencies if dependency.ecosystem == "npm"]
    claims = {dependency.name: libraries.claiming(dependency.name) for dependency in npm}
    support = Counter(library.skill.id for claimants in claims.values() for library in claimants)
    listing = "\n".join(workspace.paths)
    findings, unclaimed = [], []
    for dependency in workspace.dependencies:
        # A Python package of the same name is another library than the one that a skill teaches.
        if dependency.ecosystem == "npm" and (claimants := claims[dependency.name]):
            best, *others = sorted(claimants, key=lambda library: -support[library.skill.id])
            found = _corroborated(_declared(dependency, workspace), best, workspace, listing)
            findings.append(replace(found, other_skills=[other.skill.id for other in others]))
        elif dependency.ecosystem == "npm" and (entry := libraries.lacking(dependency.name)):
            found = _corroborated(_declared(dependency, workspace), entry, workspace, listing)
            unclaimed.append(replace(found, skill=None))
        else:
            unclaimed.append(_with_own_config(_declared(dependency, workspace), workspace))
    by_file = [each for each in libraries if each.is_found_by_file and (is_monorepo or not each.needs_monorepo)]
    findings += _found_by_file(workspace, by_file, listing, {finding.skill for finding in findings})
    return with_companions([*findings, *unclaimed], libraries)


def with_companions(findings: Sequence[Finding], libraries: Libraries) -> list[Finding]:
    """A plugin belongs to the library that was found, and has neither that library's major nor a weight of its own."""
    skills = {finding.skill for finding in findings}
    in_use = [library for library in libraries if library.skill.id in skills]
    unclaimed = {finding.library for finding in findings if finding.skill is None}
    owners = {name: each.skill.id for each in reversed(in_use) for name in unclaimed if name in each.companions}
    return [
        replace(finding, skill=owners[finding.library], major=None, weight=0, is_plugin=True)
        if finding.skill is None and finding.is_npm and finding.library in owners
        else finding
        for finding in findings
    ]


def _declared(dependency: Dependency, workspace: Workspace) -> Finding:
    manifest = "package.json" if dependency.ecosystem == "npm" else "Python manifest"
    imported = [f"imported by {count(dependency.importers, 'file')}"] if dependency.importers else []
    return Finding(
        dependency.name,
        workspace.path,
        is_strong=bool(imported),
        evidence=[f"{manifest}{' (dev)' * dependency.is_dev}", *imported],
        weight=dependency.importers,
        major=dependency.major,
        is_npm=dependency.ecosystem == "npm",
    )


def _with_own_config(finding: Finding, workspace: Workspace) -> Finding:
    """For a library that we have no entry for, by the names that tools give their config files."""
    starts = (finding.library, f".{finding.library}")
    named = [path for path in workspace.paths if path.startswith(starts)]
    configs = [path for path in named if _CONFIG_ENDING.fullmatch(path.removeprefix(".").removeprefix(finding.library))]
    return replace(finding, is_strong=finding.is_strong or bool(configs), evidence=[*finding.evidence, *configs])


def _corroborated(finding: Finding, library: Library, workspace: Workspace, listing: str) -> Finding:
    configs = library.files.among(listing)[:NAMED_FILES]
    configs += [f"package.json's {key}" for key in library.keys.all if key in workspace.manifest_keys]
    wiring = [each.name for each in workspace.dependencies if each.importers and each.name in library.wired_by]
    sources = _sources(library, workspace)
    more = [*configs, *(f"built with {name}" for name in wiring), *sources]
    return replace(
        finding,
        skill=library.skill.id,
        is_strong=finding.is_strong or bool(more),
        evidence=[*finding.evidence, *more],
        weight=max(finding.weight, sum(sources.values())) + len(configs) + len(wiring),
        is_wired=bool(configs or wiring),
        major=finding.major if finding.library in library.versioned else None,
    )


def _sources(library: Library, workspace: Workspace) -> dict[str, int]:
    """How many files are written in it, at any depth, by the words that say so."""
    counts = {suffix: workspace.suffixes.get(suffix, 0) for suffix in library.suffixes.all}
    return {count(files, f"{suffix} file"): files for suffix, files in counts.items() if files}


def _found_by_file(
    workspace: Workspace, libraries: Sequence[Library], listing: str, found: set[str | None]
) -> Iterator[Finding]:
    """A hosting platform or a build system has no package. It is weak, unless a package of its is in use too."""
    for library in libraries:
        files = [*library.files.among(listing)[:NAMED_FILES], *_sources(library, workspace)]
        if files and library.skill.id not in found:
            used = [each.name for each in workspace.dependencies if each.importers and each.name in library.companions]
            evidence = [*files, *used[:1]]
            yield Finding(library.skill.slug, workspace.path, library.skill.id, is_strong=bool(used), evidence=evidence)
