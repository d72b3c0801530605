"""The CLIs that we can run, by name."""

from supervisor.agents.claude import CLAUDE
from supervisor.agents.codex import CODEX
from supervisor.agents.kind import Kind
from supervisor.agents.opencode import OPENCODE
from supervisor.agents.pi import PI

KINDS: dict[str, Kind] = {kind.name: kind for kind in (CLAUDE, CODEX, PI, OPENCODE)}
