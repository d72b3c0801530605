"""What a folder's place says about it: a member of a monorepo, a project's own source, or something to ignore."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEVER = _names(
    """node_modules bower_components jspm_packages site-packages __pycache__ __generated__ _generated __fixtures__
    __testfixtures__ __snapshots__ fixture fixtures testdata test-fixtures storybook-static playwright-report htmlcov
    Pods .git .hg .worktrees .venv .tox .nox .yarn .pnpm-store .cache .parcel-cache .mypy_cache .pytest_cache
    .ruff_cache .next .nuxt .output .svelte-kit .astro .angular .docusaurus .expo .turbo .nx .vercel .netlify
    .wrangler .serverless .terraform .react-router .generated .nyc_output"""
)
_FOREIGN = _names("generated vendor vendored third_party third-party")
_OUTPUT = _names("build _build dist out target coverage")
_SAMPLES = _names("example examples sample samples template templates")
_SOURCE = _names("src app lib components pages routes server")
_TESTS = _names("test tests __tests__ e2e spec")

_SERVER_ROUTE = re.compile(
    r"(?:src/)?(?:app/(?:.*/)?route|pages/api/.*|server/(?:api|routes)/.*|routes/(?:.*/)?\+server"
    r"|(?:app/)?routes/api[./].*|app/.*\+api)\.[cm]?[jt]sx?"
)


def is_ignored(parts: Sequence[str], names: Collection[str], is_member: bool) -> bool:
    """`parts` lead from the nearest workspace to a folder that holds `names`."""
    if "pyvenv.cfg" in names or "conda-meta" in names:
        return True
    is_source = "package.json" not in names and ("__init__.py" in names or not _SOURCE.isdisjoint(parts[:-1]))
    if parts[-1] in _OUTPUT:
        return not (is_member or is_source)
    if parts[-1] in _FOREIGN:
        return not is_member
    return parts[-1] in _SAMPLES and not is_source


def is_specimen(parts: Sequence[str]) -> bool:
    """Whether an undeclared project here is only something that a test, a generator or a tool works on."""
    return any(part in _TESTS or part in _SAMPLES or part.startswith(".") for part in parts[:-1])


def is_server_route(path: str) -> bool:
    return bool(_SERVER_ROUTE.fullmatch(path))


def membership(globs: Sequence[str], parts: Sequence[str]) -> bool | None:
    """True if `globs` name this folder, False if one excludes it, and None if they say nothing of it."""
    matching = [glob for glob in globs if any(_matches(each, parts) for each in _patterns(glob))]
    return not any(glob.startswith("!") for glob in matching) if matching else None


@lru_cache(maxsize=4096)
def _patterns(glob: str) -> list[list[str]]:
    glob = glob.removeprefix("!")
    braces = re.search(r"\{([^{}]*)\}", glob)
    globs = [glob.replace(braces[0], each, 1) for each in braces[1].split(",")] if braces else [glob]
    return [[part for part in re.split(r"[/\\]", each) if part not in ("", ".")] for each in globs]


def _matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    reached = {0}  # how many parts the pattern so far can cover; backtracking over many ** would not end
    for step in pattern:
        if step == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], step)}
    return len(parts) in reached
