"""The environment of a run. A provider's key changes who pays, so nothing passes unless it is named."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER
from loopstate.lifecycle.record import JobRecord
from supervisor.agents.registry import kind_in
from supervisor.foundation.brief import card_file, task_dir_name
from supervisor.foundation.config import Config
from supervisor.foundation.vocabulary import PREFIX
from supervisor.loop.host.paths import working_directory, worktree_of
from supervisor.loop.host.ports import PORTS_PER_JOB

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
BASE_NAMES = frozenset(
    (
        *("HOME", "PATH", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR"),
        *_PROXIES,
        *(name.lower() for name in _PROXIES),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
        *("GIT_SSL_CAINFO", "PIP_CERT"),
        # Where the agents keep their logins and conversations. A keyring is reached through the session bus.
        *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "DBUS_SESSION_BUS_ADDRESS"),
        *("GEMINI_CLI_HOME", "QWEN_HOME", "COPILOT_HOME"),
        *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GNUPGHOME"),
        *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
        # Where toolchains are installed.
        *("PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR", "JAVA_HOME", "DEVELOPER_DIR"),
        *("GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "CARGO_HOME", "RUSTUP_HOME", "SDKROOT"),
        # Where packages come from. Without these, set-up would pass over the user's mirror.
        *("PIP_CONFIG_FILE", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "UV_INDEX_URL"),
        *("UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY", "npm_config_registry", "GOPROXY", "GOPRIVATE"),
    )
)
_BASE_PREFIXES = ("LC_", "XDG_")


def is_base_variable(name: str) -> bool:
    return name in BASE_NAMES or name.startswith(_BASE_PREFIXES)


def named_variables(config: Config, kind: str | None) -> dict[str, str]:
    return config.kinds.get(kind or "", config.kinds[config.primary_kind]).named_variables()


def run_environment(
    config: Config, job: JobRecord, *, ssh_agent: bool = False, is_agent: bool = False
) -> dict[str, str]:
    env = {name: value for name, value in config.environ.items() if is_base_variable(name)}
    env.setdefault("PATH", os.defpath)
    if env.get("SHELL", "").endswith(("nologin", "false")):
        env["SHELL"] = "/bin/sh"
    if ssh_agent and "SSH_AUTH_SOCK" in config.environ:
        env["SSH_AUTH_SOCK"] = config.environ["SSH_AUTH_SOCK"]
    env |= {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_EDITOR": "true",
        "MEERKAT_CARD": task_dir_name(job.identifier),
        "MEERKAT_BRIEF": str(working_directory(job) / card_file(job.identifier)),
        "MEERKAT_PROJECT_DIR": job.spec.checkout.folder,
    }
    if is_agent:
        env |= _agent_variables(config, job, env["PATH"])
    env |= named_variables(config, job.spec.agent.kind)
    if worktree := worktree_of(job):
        # In a worktree that has lost its `.git`, git would otherwise search upwards, and act on the user's checkout.
        ceilings = (_without_colon(config, worktree.path.parent), env.get("GIT_CEILING_DIRECTORIES"))
        env["GIT_CEILING_DIRECTORIES"] = os.pathsep.join(filter(None, ceilings))
    if job.first_port:
        ports = range(job.first_port, job.first_port + PORTS_PER_JOB)
        env |= {"PORT": str(ports[0]), "MEERKAT_PORT": str(ports[0]), "MEERKAT_PORTS": " ".join(map(str, ports))}
    return env


def _without_colon(config: Config, folder: Path) -> str:
    """A name for the folder that can stand in a list of paths. Git has no escape for a colon, but it follows links."""
    if os.pathsep not in str(folder):
        return str(folder)
    link = config.state.outside.absolute() / f"ceiling-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    link.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return str(link)


def _agent_variables(config: Config, job: JobRecord, path: str) -> dict[str, str]:
    """What the agent's CLI needs, and what the `taskctl` of its role needs, if it has one."""
    agent = job.spec.agent
    env = dict(kind_in(config, agent.kind).env)
    if agent.shim:
        env |= {
            "PATH": os.pathsep.join([agent.shim, path]),
            "TASKCTL_AGENT": job.spec.claim.actor,
            "TASKCTL_ACTOR_KIND": agent.kind,
            f"{PREFIX}ENV_FILE": str(config.shared_file),
        }
        env |= {"TASKCTL_SESSION_ID": job.conversation.id} if job.conversation.id else {}
        env |= {"TASKD_URL": config.board.url} if config.board.url else {}
    return env
