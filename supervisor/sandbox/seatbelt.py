"""The sandbox on macOS: ``sandbox-exec``, with rules in place of mounts. The last rule that matches a path wins.

It is weaker than on Linux. The run has the user's real home and the repository's real git folder, and may write only
the parts of those that it needs.
"""

import json
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from supervisor.sandbox import agent_folder
from supervisor.sandbox.place import Pending
from supervisor.sandbox.request import Confined, GitUse, Request, SandboxError
from supervisor.workspace.locks import GitDirs

_KEYS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".pypirc", ".npmrc"),
    *(".config/gh", ".config/gcloud", ".config/git/credentials", ".cargo/credentials.toml"),
    *("Library/Cookies", "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox"),
)
_CACHES = ("XDG_CACHE_HOME", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "GOMODCACHE")
_READ, _WRITE = "file-read-data", "file-write*"


def program(env: Mapping[str, str]) -> str:
    if found := shutil.which("sandbox-exec", path=f"{env.get('PATH', '')}:/usr/bin"):
        return found
    raise SandboxError("This version of macOS has no sandbox-exec.")


def trial(env: Mapping[str, str]) -> list[str]:
    return [program(env), "-p", "(version 1) (allow default)", "/bin/sh", "-c", ":"]


def advice_here(_env: Mapping[str, str]) -> str:
    return "It cannot start inside another sandbox."


async def confine(request: Request, pending: Pending) -> Confined:
    if request.hosts:
        remedy = "meerkat project set --allow-host ''"
        raise SandboxError(f"On macOS the network cannot be closed to some hosts. Run: {remedy}", remedy=remedy)
    place, command = request.place, request.argv
    request.caches.mkdir(parents=True, exist_ok=True)
    if request.script is not None:
        command = ["/bin/sh", str(request.save_script())]
    if request.agent:
        pending.unguarded = agent_folder.unguarded(request.agent, place.pending_of_all())
    if (worktree := request.worktree) and request.git_use != GitUse.HAS_COPY:
        pending.checkout = (str(worktree.root), worktree.name, worktree.branch)
        place.must_sign.touch()  # whether the repository signs is asked afterwards
    signing_in = ["/bin/sh", "-c", 'echo > "$0" && exec "$@"', str(place.started)]
    variables = {name: str(request.caches / name.lower()) for name in _CACHES}
    variables["GIT_CONFIG_PARAMETERS"] = "'commit.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false'"
    return Confined([program(request.env), "-p", profile(request), *signing_in, *command], {**request.env, **variables})


def profile(request: Request) -> str:
    home, place, worktree = request.home, request.place, request.worktree
    folder = worktree.path if worktree else request.cwd
    temporary = [Path(each) for each in ("/dev", "/private/tmp", request.env.get("TMPDIR", "/private/tmp"))]
    own = [folder, request.caches, place.started, *request.writable]
    rules = [
        "(version 1) (allow default)",
        f"(deny {_WRITE})",
        _rule("allow", _WRITE, [*temporary, home / ".cargo/registry", home / ".cargo/git"]),
        _rule("deny", f"{_READ} {_WRITE}", [*(home / name for name in _KEYS), *request.hidden]),
        # The sockets of docker and ssh-agent are ways out. The one that stays is for looking up names.
        "(deny network-outbound (remote unix-socket))",
        '(allow network-outbound (literal "/private/var/run/mDNSResponder"))',
        "(deny appleevent-send lsopen job-creation)",
        _rule("allow", _READ, [*own, place.run, *request.readable]),
        _rule("allow", _WRITE, own),
        *_git_rules(request, folder),
    ]
    if agent := request.agent:
        settings = [agent.folder / name for name in (*agent.placeholders, *agent.never_made, *agent.copied)]
        rules.append(_rule("allow", f"{_READ} {_WRITE}", [agent.folder]))
        rules.append(_rule("deny", _WRITE, settings))
    return "\n".join(rules)


def _git_rules(request: Request, folder: Path) -> list[str]:
    if not (worktree := request.worktree):
        return [_rule("deny", _WRITE, [folder / ".git"])]
    rules = [_rule("allow", _READ, [common := GitDirs.at(worktree.root / ".git").common])]
    if request.git_use == GitUse.HAS_COPY:
        return rules
    own = GitDirs.at(folder / ".git").own
    if request.git_use in (GitUse.COMMITS, GitUse.WORKS):
        branch = [common / f"{prefix}{worktree.ref}{ending}" for prefix in ("", "logs/") for ending in ("", ".lock")]
        rules.append(_rule("allow", _WRITE, [own, common / "objects", common / "lfs", *branch]))
    pointers = [folder / ".git", *(own / name for name in ("commondir", "gitdir", "config.worktree", "modules"))]
    return [*rules, _rule("deny", _WRITE, [*pointers, common / "objects/info"])]


def _rule(verdict: str, operations: str, paths: Iterable[Path]) -> str:
    """Rules are about real paths, such as /private/tmp."""
    places = (f"(subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)})" for path in paths)
    return f"({verdict} {operations} {' '.join(places)})"
