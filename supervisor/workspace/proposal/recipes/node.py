"""Node projects. No install may write a lockfile, or it would end up in a card's diff."""

import json
import re

from supervisor.workspace.proposal.recipes.facts import Facts, Recipe, table

_LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
# Each manager's install command with a lockfile, and without one.
_INSTALLS = {
    "npm": ("npm ci", "npm install --no-package-lock"),
    "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
    "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    "berry": ("yarn install --immutable", "npm install --no-package-lock"),
    "bun": ("bun install --frozen-lockfile", "bun install --no-save"),
}
_NEEDS_INSTALL = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")


def recipe(facts: Facts) -> Recipe | None:
    try:
        package = table(json.loads(facts.text("package.json")))
    except (ValueError, RecursionError):
        return None
    manager = _manager(facts, str(package.get("packageManager")))
    owner = "yarn" if manager == "berry" else manager
    lockfile = next((name for name in _LOCKFILES if name in facts.paths and _LOCKFILES[name] == owner), None)
    setup = None
    if any(package.get(key) for key in _NEEDS_INSTALL) or "pnpm-workspace.yaml" in facts.paths:
        setup = _INSTALLS[manager][0 if lockfile else 1]
    # Some managers run no script before an install, and npm comes with Node.
    runner = "bun run" if manager == "bun" else (setup or "npm").split()[0]
    script = table(package, "scripts").get("test")
    verify = None
    if isinstance(script, str) and script.strip() and "no test specified" not in script:
        watches_forever = "react-scripts" in script
        verify = f"CI=true {runner} test" if watches_forever else f"{runner} test"
    return Recipe(lockfile or "package.json", setup, verify)


def _manager(facts: Facts, declared: str) -> str:
    if named := re.match(r"(npm|pnpm|yarn|bun)@(\d+)", declared):
        return "berry" if named[1] == "yarn" and named[2] not in ("0", "1") else named[1]
    manager = next((manager for name, manager in _LOCKFILES.items() if name in facts.paths), "npm")
    is_berry = ".yarnrc.yml" in facts.paths or "__metadata:" in facts.text("yarn.lock")
    return "berry" if manager == "yarn" and is_berry else manager
