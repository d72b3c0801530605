"""What works in the user's shell but will not in the service, which may lack the keychain and an SSH agent."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from loopstate.published import pool_pid
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import read_projects
from supervisor.install.description import host_of
from units.commands import Host
from units.launchctl import domain_of, is_loaded
from units.service import ServiceError

SOCKET = "SSH_AUTH_SOCK"
_SSH_URL = re.compile(r"(?:git\+)?ssh://(?:[^/@]*@)?([^/:]+)|(?:[^/@]*@)?([^/:]+):(?!//)")
_NO_CIPHER = b"b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"  # how the Base64 of an OpenSSH key without a passphrase begins


def credential_warnings(config: Config, scheduler: str) -> Iterator[str]:
    """Call this once the service runs. What cannot be found out gives no warning."""
    host = host_of(config)
    with suppress(ServiceError):
        if _lacks_keychain(host, scheduler):
            yield (
                "The service runs outside this Mac's desktop session, where the keychain is locked. Logins that are "
                "kept there, such as those of claude, gh and git, will not work, nor will signing or pushing with a "
                "passphrase from there. Log in at the desktop, then run: meerkat service install --scheduler launchd"
            )
    with suppress(ServiceError, ConfigError):
        if _lacks_agent(config) and (failures := list(_failures_without_agent(config, host))):
            remedy = (
                f"Run: systemctl --user import-environment {SOCKET} && meerkat service restart"
                if scheduler == "systemd" and config.environ.get(SOCKET)
                else "Use a key that has no passphrase. For pushing, IdentityAgent in ~/.ssh/config works too."
            )
            yield f"The service has no {SOCKET}, so these will fail: {'; '.join(failures)}. {remedy}"


def _lacks_keychain(host: Host, scheduler: str) -> bool:
    if scheduler == "launchd":  # over SSH too, the service joins the desktop session if there is one
        return not is_loaded(host, domain_of("gui"))
    return sys.platform == "darwin" and (scheduler == "cron" or "SSH_CONNECTION" in host.environ)


def _lacks_agent(config: Config) -> bool:
    """Look at the supervisor itself, since its socket comes from the service manager and never from the unit."""
    if any(SOCKET in kind.named_variables() for kind in config.kinds.values()) or not (pid := pool_pid(config.state)):
        return False
    try:
        environ = psutil.Process(pid).environ()
    except (psutil.Error, OSError, SystemError):
        return False
    return bool(environ) and not environ.get(SOCKET)


def _failures_without_agent(config: Config, host: Host) -> Iterator[str]:
    projects = read_projects(config.projects_file).values()
    if not projects and _signs_through_agent(host, host.home):
        yield "signing commits"
    for project in projects:
        with suppress(ConfigError):
            if _signs_through_agent(host, folder := project.directory()):
                yield f"signing commits in {project.name}"
            if project.land != "merge" and _pushes_through_agent(host, folder):
                yield f"pushing {project.name}"


def _signs_through_agent(host: Host, folder: Path) -> bool:
    """GnuPG has an agent of its own, and so may a program that takes the place of ssh-keygen."""

    def setting(*name: str) -> str:
        return _output(host, "git", "-C", str(folder), "config", "--get", *name)

    if setting("--type=bool", "commit.gpgsign") != "true" or setting("gpg.format") != "ssh":
        return False
    is_plain = Path(setting("gpg.ssh.program") or "ssh-keygen").name == "ssh-keygen"
    return is_plain and not _is_open_key(folder / setting("--type=path", "user.signingkey").removesuffix(".pub"))


def _pushes_through_agent(host: Host, folder: Path) -> bool:
    git = ("git", "-C", str(folder))
    url = _SSH_URL.match(_output(host, *git, "remote", "get-url", "--push", "origin"))
    if not url or _output(host, *git, "config", "--get", "core.sshCommand"):
        return False
    own_file = host.home / ".ssh/config"
    # -G prints the settings for a host, and does not connect.
    lines = _output(host, "ssh", "-G", "-F", str(own_file) if own_file.exists() else "none", "--", url[1] or url[2])
    settings = [line.partition(" ")[::2] for line in lines.splitlines()]
    names_agent = any(name == "identityagent" and value != "none" and SOCKET not in value for name, value in settings)
    keys = [host.home / value.removeprefix("~/") for name, value in settings if name == "identityfile"]
    return bool(settings) and not names_agent and not any(map(_is_open_key, keys))


def _is_open_key(file: Path) -> bool:
    """Whether the file is a private key that needs no passphrase."""
    try:
        key = file.read_bytes() if file.is_file() else b""
    except OSError:
        return False
    return _NO_CIPHER in key if b"OPENSSH PRIVATE KEY" in key else b"PRIVATE KEY" in key and b"ENCRYPTED" not in key


def _output(host: Host, *argv: str) -> str:
    return host.run(*argv).stdout.decode(errors="replace").strip() if host.has(argv[0]) else ""
