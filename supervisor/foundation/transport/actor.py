"""Who a request is from. A board takes a caller without a name for a human, so every request carries one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Actor:
    kind: str
    name: str

    def header(self) -> dict[str, str]:
        return {"X-Taskctl-Actor": json.dumps({"kind": self.kind, "id": self.name})}


AUTOMATION = Actor("system", "Board")


def resolve_actor(environ: Mapping[str, str], *, human: str | None, agent: str) -> Actor:
    """Who runs a command. One that an agent runs must not have a human's powers."""
    kind = environ.get("TASKCTL_ACTOR_KIND", "").strip()
    if kind and kind != "human":
        return Actor(kind, agent)
    return Actor("human", human or environ.get("USER") or environ.get("LOGNAME") or "local")
