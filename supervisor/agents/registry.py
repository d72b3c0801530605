"""The CLIs that we can run, by name."""

from dataclasses import replace

from supervisor.agents.claude import CLAUDE
from supervisor.agents.codex import CODEX
from supervisor.agents.configured import ACP, PLAIN
from supervisor.agents.copilot import COPILOT
from supervisor.agents.gemini import GEMINI
from supervisor.agents.kind import Kind
from supervisor.agents.opencode import OPENCODE
from supervisor.agents.pi import PI
from supervisor.agents.qwen import QWEN
from supervisor.foundation.config import Config

KINDS: dict[str, Kind] = {kind.name: kind for kind in (CLAUDE, CODEX, PI, OPENCODE, GEMINI, QWEN, COPILOT)}
# A run stores its format, so it can be read whatever has become of its kind.
FORMATS = KINDS | {kind.name: kind for kind in (ACP, PLAIN)}


def format_of(config: Config, name: str) -> str:
    protocol = config.kinds[name].settings.agent_protocol if name in config.kinds else None
    if name in KINDS and protocol in (None, ACP.name if KINDS[name].bridge else None):
        return name
    return protocol or PLAIN.name


def kind_in(config: Config, name: str) -> Kind:
    """The agent of that name, as the settings have it spoken to."""
    spoken = FORMATS[format_of(config, name)]
    if (own := KINDS.get(name)) is spoken:
        return spoken
    if own:
        return replace(
            own, argv=spoken.argv, parse=spoken.parse, bridge=spoken.bridge, metering=spoken.metering, interactive=None
        )
    return replace(spoken, name=name, install_hint=f"meerkat config set AGENT_COMMAND COMMAND --kind {name}")
