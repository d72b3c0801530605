"""Which account would pay for an agent's runs, found out without a request to its provider.

A status command is given only to a version that is known to have it: an older CLI would take the words for a prompt.
Where a login is stored, only files are read, since even `claude auth status` refreshes one that has expired.
"""

import json
import re
import sys
import tomllib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopstate.files import read_json_object
from supervisor.agents import fields
from supervisor.agents.codex import codex_home
from supervisor.agents.kind import own_folder
from supervisor.agents.registry import KINDS
from supervisor.foundation.vocabulary import Json
from supervisor.probes.doctor.commands import Output

Ask = Callable[..., Awaitable[Output]]
HAS_STATUS_FROM = {"claude": (2, 1, 358), "codex": (0, 177, 3), "pi": (1, 10, 0)}  # the oldest that were tried
CLAUDE_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


@dataclass(frozen=True)
class Account:
    payer: str | None = None  # None: we cannot tell, unless there is a `lack`
    lack: str | None = None


NO_LOGIN = Account(lack="It is not logged in.")


async def find_account(kind: str, version: str, env: Mapping[str, str], ask: Ask) -> Account:
    numbers = re.search(r"(\d+)\.(\d+)\.(\d+)", version)
    has_status = numbers and kind in HAS_STATUS_FROM and tuple(map(int, numbers.groups())) >= HAS_STATUS_FROM[kind]
    if finder := {"claude": _claude, "codex": _codex, "pi": _pi, "opencode": _opencode}.get(kind):
        return await finder(env, ask if has_status else None)
    return _either(_keys(kind, env)) if kind in KINDS else Account()


async def _claude(env: Mapping[str, str], ask: Ask | None) -> Account:
    if stored := _claude_with_login(env):
        return stored
    status: Json = {}
    with suppress(ValueError):
        status = fields.mapping(json.loads((await ask("auth", "status")).stdout)) if ask else {}
    if "loggedIn" not in status:
        return _either(_keys("claude", env))
    if (provider := status.get("apiProvider", "firstParty")) != "firstParty":
        return Account(f"your {provider} account")
    if not status["loggedIn"]:
        return NO_LOGIN
    if source := status.get("apiKeySource"):
        return Account(f"the API key from {source}")
    return _either(_keys("claude", env) or [f"the {status.get('authMethod')} login"])


def _claude_with_login(env: Mapping[str, str]) -> Account | None:
    """None if no login is stored. Any other way to pay beats a stored login."""
    folder = own_folder(env, "CLAUDE_CONFIG_DIR", ".claude")
    login = fields.mapping((read_json_object(folder / ".credentials.json") or {}).get("claudeAiOauth"))
    profile = read_json_object(own_folder(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json") or {}
    owner = fields.mapping(profile.get("oauthAccount"))
    if not (login or (owner and sys.platform == "darwin")):
        return None
    settings = read_json_object(folder / "settings.json") or {}
    variables = {**env, **fields.mapping(settings.get("env"))}
    payers = [f"the cloud account that {name} selects" for name in CLAUDE_CLOUDS if variables.get(name, "0") != "0"]
    payers += _keys("claude", variables)
    payers += ["the key from its apiKeyHelper"] if settings.get("apiKeyHelper") else []
    if payers or not login:  # a login in the keychain may be closed to a service, and only a request would show that
        return _either(payers)
    whose = f" of {owner['emailAddress']}" if owner.get("emailAddress") else ""
    return Account(f"the {fields.name(login.get('subscriptionType')) or 'Claude'} subscription{whose}")


async def _codex(env: Mapping[str, str], ask: Ask | None) -> Account:
    folder, settings = codex_home(env), {}
    with suppress(FileNotFoundError):
        try:
            settings = tomllib.loads((folder / "config.toml").read_text(errors="replace"))
        except tomllib.TOMLDecodeError as error:
            return Account(lack=f"{folder / 'config.toml'} is not valid: {error}.")
    name = fields.text(settings.get("model_provider")) or "openai"
    provider = fields.mapping(fields.mapping(settings.get("model_providers")).get(name))
    if key := fields.text(provider.get("env_key")):
        lack = f"Its provider {name} needs {key}, which runs do not get."
        return Account(f"the key in {key}, at {name}") if env.get(key) else Account(lack=lack)
    if name != "openai" and not provider.get("requires_openai_auth"):
        return Account(f"the provider {name}")
    if env.get("CODEX_API_KEY"):  # the built-in provider ignores OPENAI_API_KEY
        return Account("the key in CODEX_API_KEY")
    stored = read_json_object(folder / "auth.json") or {}
    if stored.get("tokens") or stored.get("OPENAI_API_KEY"):
        return Account("the stored ChatGPT login" if stored.get("tokens") else "the stored API key")
    if ask is None or settings.get("cli_auth_credentials_store", "file") != "file":
        return Account()
    return NO_LOGIN if "Not logged in" in (await ask("login", "status")).stderr else Account()


async def _pi(env: Mapping[str, str], ask: Ask | None) -> Account:
    if stored := _stored(own_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent") / "auth.json"):
        return _either([*stored, *_keys("pi", env)])
    # It knows many more keys than we do, and lists only the models that it has one for.
    if ask and (await ask("--list-models")).stdout.startswith("No models available"):
        return NO_LOGIN
    return _either(_keys("pi", env))


async def _opencode(env: Mapping[str, str], _ask: Ask | None) -> Account:
    stored = _stored(own_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
    return _either([*stored, *_keys("opencode", env)])


def _stored(file: Path) -> list[str]:
    return [
        f"the stored {provider} {'login' if entry.get('type') == 'oauth' else 'key'}"
        for provider, entry in (read_json_object(file) or {}).items()
        if isinstance(entry, dict)
    ]


def _keys(kind: str, env: Mapping[str, str]) -> list[str]:
    return [f"the key in {name}" for name in KINDS[kind].provider_keys if env.get(name)]


def _either(payers: list[str]) -> Account:
    return Account(" or ".join(payers) or None)
