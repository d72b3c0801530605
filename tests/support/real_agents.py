"""The pinned copies of the real CLIs, set up in a scratch HOME so that they talk to the mock model alone."""

import json
import os
from pathlib import Path

from tests.support.waiting import missing

TOOLS = Path(os.environ.get("MEERKAT_TEST_TOOLS") or Path(__file__).parents[2] / ".tools").absolute()
MODEL = "claude-sonnet-4-6"

# Plugins and apps would be fetched at start-up. The built-in provider would try WebSockets first.
CODEX_CONFIG = """\
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses" }}
"""


def install_real_agent(kind, home: Path, mock_url: str, tools: Path = TOOLS) -> dict[str, str]:
    """Put the CLI in ``home/bin`` and its configuration under ``home``. Return the variables that it needs.

    ``tools`` is where its user finds our folder of tools.
    """
    (home / "bin").mkdir(parents=True, exist_ok=True)
    for program in (TOOLS / "agents/node_modules/.bin" / kind, TOOLS / "node/bin/node"):
        if not program.exists():
            missing(f"{program} is not there: run tests/install-agents")
        link = home / "bin" / program.name
        link.unlink(missing_ok=True)
        link.symlink_to(tools / program.relative_to(TOOLS))
    proxies = {"HTTPS_PROXY": mock_url, "HTTP_PROXY": mock_url, "NO_PROXY": "127.0.0.1"}
    return proxies | SET_UP[kind](home, mock_url)


def _claude(home, url):
    _write(home / ".claude/settings.json", json.dumps({"model": MODEL}))
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def _codex(home, url):
    _write(home / ".codex/config.toml", CODEX_CONFIG.format(url=url))
    return {"OPENAI_API_KEY": "dummy"}


def _pi(home, url):
    _write(home / ".pi/agent/models.json", json.dumps({"providers": {"anthropic": {"baseUrl": url}}}))
    _write(home / ".pi/agent/settings.json", json.dumps({"defaultProvider": "anthropic", "defaultModel": MODEL}))
    return {"ANTHROPIC_API_KEY": "dummy", "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def _opencode(home, url):
    config = {"model": f"anthropic/{MODEL}", "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}
    _write(home / ".config/opencode/opencode.json", json.dumps(config | {"share": "disabled"}))
    # It asks the registry for its plugin package whatever is disabled.
    disabled = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")}
    return disabled | {"ANTHROPIC_API_KEY": "dummy", "npm_config_registry": url}


_QUIET = {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}


def _gemini(home, url):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}}
    _write(home / ".gemini/settings.json", json.dumps(_QUIET | settings))
    return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}


def _qwen(home, url):
    _write(home / ".qwen/settings.json", json.dumps(_QUIET | {"security": {"auth": {"selectedType": "openai"}}}))
    return {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "qwen3-coder-plus"}


def _copilot(_home, url):
    provider = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": "dummy"}
    return provider | {"COPILOT_MODEL": "gpt-4.1", "COPILOT_OFFLINE": "true"}


SET_UP = {each.__name__[1:]: each for each in (_claude, _codex, _pi, _opencode, _gemini, _qwen, _copilot)}


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
