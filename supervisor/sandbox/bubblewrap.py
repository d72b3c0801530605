"""The sandbox on Linux: bubblewrap, with the system read only and the user's places hidden."""

import os
import pwd
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from supervisor.sandbox import agent_folder, home, mounts, proxy
from supervisor.sandbox.git.private import git_mounts
from supervisor.sandbox.mounts import INSIDE, How, Mount, hide, read, write
from supervisor.sandbox.place import Pending
from supervisor.sandbox.request import Confined, Request, SandboxError
from supervisor.sandbox.toolchains import credentials_in, toolchains, virtual_environments

# There is no --die-with-parent, since a run outlives its keeper. There is no --new-session either: the keeper's session
# has no terminal, and the command must stay in the process group that a stop signals.
_ISOLATION = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_EMPTIED = ("/tmp", "/var/tmp", "/run", "/dev/shm", "/home", "/root")
_USERS_FOLDERS = (
    *("TMPDIR", "GNUPGHOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    *("CARGO_HOME", "GOPATH", "GOCACHE", "GOMODCACHE"),
)
_OPTIONS = {How.READ: "--ro-bind", How.WRITE: "--bind"}
_SIGN_IN = f'echo > {INSIDE}/started && exec "$@"'

INSTALL = "Install bubblewrap, as with: sudo apt install bubblewrap"
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def program(env: Mapping[str, str]) -> str:
    if found := shutil.which("bwrap", path=env.get("PATH")):
        return found
    raise SandboxError(f"bwrap is not on PATH. {INSTALL}", remedy="sudo apt install bubblewrap")


def trial(env: Mapping[str, str]) -> list[str]:
    return [program(env), *_ISOLATION, *_SYSTEM, "/bin/sh", "-c", ":"]


def advice(bwrap: str, *, is_restricted_by_apparmor: bool, is_in_container: bool) -> str:
    """What to do about a bubblewrap that is installed and cannot start."""
    if is_in_container:
        return (
            "A container forbids user namespaces unless it is started with, for Docker: --security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
        )
    if is_restricted_by_apparmor:
        profile = f"abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor forbids user namespaces to a program with no profile. Give bubblewrap one: "
            f"echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    return "It needs user namespaces. See that `sysctl user.max_user_namespaces` is not 0."


def advice_here(env: Mapping[str, str]) -> str:
    is_restricted = False
    with suppress(OSError):
        is_restricted = _APPARMOR.read_text().strip() == "1"
    is_in_container = any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))
    return advice(program(env), is_restricted_by_apparmor=is_restricted, is_in_container=is_in_container)


async def confine(request: Request, pending: Pending) -> Confined:
    for_git, variables = await git_mounts(request, pending)
    arranged = await anyio.to_thread.run_sync(_arrange, request, for_git, pending)
    command = request.argv if request.script is None else ["/bin/sh", str(INSIDE / "script.sh")]
    options = [*_ISOLATION, *_SYSTEM, *(word for mount in arranged for word in _words(mount))]
    # These must exist, even where they lie inside a folder that was emptied.
    folders = filter(os.path.isdir, (str(request.home), request.env.get("TMPDIR", "")))
    options += [word for folder in folders for word in ("--dir", folder)]
    sandbox = [program(request.env), *options, "--chdir", str(request.cwd)]
    command = ["/bin/sh", "-c", _SIGN_IN, "sh", *command]
    argv = _with_closed_network(request, sandbox, command) if request.hosts else [*sandbox, *command]
    agent = request.agent
    private = {agent.folder / name: _private(request) / name for name in agent.private} if agent else {}
    return Confined(argv, {**request.env, **variables, **(agent.variables if agent else {})}, private)


def _with_closed_network(request: Request, sandbox: Sequence[str], command: Sequence[str]) -> list[str]:
    python, ports = (
        (os.path.realpath(sys.executable), "-I", "-S"),
        ",".join(map(str, proxy.forwarded_ports(request.hosts))),
    )
    outside = (*python, proxy.__file__, "outside", str(request.place.refused_hosts), ",".join(request.hosts))
    return [*outside, *sandbox, "--unshare-net", *python, str(INSIDE / "proxy.py"), "inside", ports, *command]


def _words(mount: Mount) -> Sequence[str]:
    if mount.how != How.HIDDEN:
        return _OPTIONS[mount.how], str(mount.source), str(mount.path)
    return ("--tmpfs", str(mount.path)) if mount.path.is_dir() else ("--ro-bind", os.devnull, str(mount.path))


def _private(request: Request) -> Path:
    assert request.agent
    return request.place.agent / request.agent.folder.name


def _arrange(request: Request, for_git: Sequence[Mount], pending: Pending) -> list[Mount]:
    arranged = mounts.arrange(_wanted(request, for_git, pending))
    mounts.clear_way(arranged, (request.place.path, request.caches))
    return arranged


def _wanted(request: Request, for_git: Sequence[Mount], pending: Pending) -> Iterator[Mount]:
    place, env, users_home, agent = request.place, request.env, request.home, request.agent
    masked = _masked(request)
    yield from map(hide, (*masked, *filter(os.path.exists, request.hidden)))
    if request.keeps_home:  # any other run has the empty folder that hides the home
        place.home.mkdir(exist_ok=True)
        yield write(users_home, place.home)
    yield from (caches := list(home.caches(env, users_home, request.caches)))
    found = toolchains(env, users_home, masked, request.argv[:1])
    found = [each for each in found if not any(map(each.is_relative_to, request.hidden))]
    # A hook such as pre-commit's names the Python of the checkout's own environment.
    found += virtual_environments(request.worktree.root) if request.worktree else []
    # Where a toolchain is a cache too, as uv's are, what is installed is shown inside the project's cache.
    for both in {each.path for each in caches}.intersection(found):
        found = [*(each for each in found if each != both), *(each for each in both.glob("[!.]*") if each.is_dir())]
    yield from (*map(read, found), *map(hide, credentials_in(found)))
    yield from home.package_settings(env, users_home, place.run)
    if os.path.exists(resolver := Path(os.path.realpath("/etc/resolv.conf"))):  # often a link into /run
        yield read(resolver)
    if agent:
        pending.unguarded = agent_folder.unguarded(agent, place.pending_of_all())
        yield from agent_folder.agent_mounts(agent, _private(request), place.run / "agent", pending.unguarded)
        pending.mounted = agent_folder.mounted_settings(agent)
        agent_folder.copy_into_home(agent, users_home, place.home)
    yield from (
        *map(read, filter(os.path.exists, request.readable)),
        *map(write, filter(os.path.exists, request.writable)),
    )
    yield write(request.worktree.path if request.worktree else request.cwd)
    yield from for_git
    yield write(INSIDE / "started", place.started)
    if request.hosts:
        yield from (read(INSIDE / "proxy.py", Path(proxy.__file__)), read(Path(os.path.realpath(sys.base_prefix))))
    if request.script is not None:
        yield read(INSIDE / "script.sh", request.save_script())


def _masked(request: Request) -> list[Path]:
    """The places that hold the user's own files and sockets."""
    named = [request.env.get(name, "").partition(":")[0] for name in _USERS_FOLDERS]
    with suppress(KeyError):
        named.append(pwd.getpwuid(os.getuid()).pw_dir)  # ssh looks there, whatever HOME says
    places = [Path(each) for each in (*_EMPTIED, str(request.home), *named) if each[:1] == "/" and os.path.isdir(each)]
    return [each for each in dict.fromkeys((*places, *(Path(os.path.realpath(p)) for p in places))) if each.name]
