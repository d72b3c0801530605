"""Which domains a workspace belongs to, and so which agents get a skill. Pure."""

from collections.abc import Collection, Mapping, Sequence

from supervisor.stack.findings import Finding
from supervisor.stack.libraries import NOT_FOR_BROWSERS, PAGE_BUILDERS, SERVER_FILES, SERVERS
from supervisor.stack.selection import Selection
from supervisor.stack.traversal.survey import ROOT, Workspace

Domains = Mapping[str, str]  # each with its reason
# No roster has agents for these, and the catalog's own stacks give such skills to the web's.
_SERVED_BY_WEB = ("mobile", "desktop")


def domains_of(workspace: Workspace, findings: Sequence[Finding], selection: Selection) -> Domains:
    """Tooling makes none, so a root that has only that has no agents of its own."""
    domains, names = {}, [dependency.name for dependency in workspace.dependencies]
    mapped = {finding.skill: finding for finding in reversed(findings) if finding.skill}
    draws_elsewhere = any(name in NOT_FOR_BROWSERS for name in names) and not _has_page(workspace, mapped, selection)
    # A monorepo's root may name a framework only to pin its version.
    used = {finding.skill for finding in findings if finding.is_strong or not _is_monorepo_root(workspace)}
    for skill, finding in mapped.items():
        category = selection.catalog.category_of(skill)
        is_app = category.domain in _SERVED_BY_WEB and category.id.endswith("-framework")
        if skill in used and (is_app or (selection.is_frontend(skill) and not draws_elsewhere)):
            domains["web"] = finding.library
    # A browser app may name a server's package only for its types, or for its tests.
    needed = [each for each in workspace.dependencies if not each.is_dev and (each.importers or not domains)]
    serving = [each.name for each in needed if each.name in SERVERS]
    if not workspace.is_static_site:
        serving += SERVER_FILES.among("\n".join(workspace.paths))
    if workspace.has_server_routes and "web" in domains:
        serving.append("server routes")
    if serving:
        domains["api"] = serving[0]
    if workspace.has_commands:
        domains["cli"] = "its manifest names a command"
    return domains


def _has_page(workspace: Workspace, skills: Collection[str], selection: Selection) -> bool:
    return (
        any(map(selection.is_meta_framework, skills))
        or any(dependency.name in PAGE_BUILDERS for dependency in workspace.dependencies)
        or any(path.endswith("index.html") for path in workspace.paths)
    )


def _is_monorepo_root(workspace: Workspace) -> bool:
    return "workspaces" in workspace.manifest_keys or "pnpm-workspace.yaml" in workspace.paths


def domains_said(selection: Selection, findings: Sequence[Finding]) -> Domains:
    """With no workspace to look at, a framework that was named stands for one."""
    domains = {}
    for finding in reversed(findings):
        category = selection.catalog.category_of(finding.skill) if finding.skill else None
        if finding.library.lower() in SERVERS or (category and category.domain == "api"):
            domains["api"] = finding.library
        elif category and category.id.endswith("-framework") and category.domain:
            domains["web" if category.domain in _SERVED_BY_WEB else category.domain] = finding.library
    return domains


def assign(selection: Selection, domains: Mapping[str | None, Domains]) -> dict[str, list[str]]:
    """``domains`` has each workspace's. A skill goes to its own domain's agents there, else to all there."""
    catalog, assignments = selection.catalog, {}
    everywhere = {domain for own in domains.values() for domain in own}
    for skill, findings in sorted(selection.carried.items()):
        filed_under = catalog.category_of(skill).domain
        own, reached = "web" if filed_under in _SERVED_BY_WEB else filed_under, set[str]()
        for place in {finding.workspace for finding in findings}:
            here = set(domains.get(place, ()))
            is_root_tooling = place == ROOT and (not here or filed_under in ("shared", "infra"))
            there = here or everywhere
            reached |= everywhere if is_root_tooling else {own} if own and own in there else there
        agents = catalog.agents.values() if reached else ()
        assignments[skill] = sorted(agent.id for agent in agents if agent.domain in reached or agent.serves_all)
    return assignments
