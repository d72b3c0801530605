"""A proposal for which agent should play which role. It rests on two fixed tables, and nothing acts on it."""

from collections.abc import Sequence

from supervisor.agents.roles import Role
from supervisor.foundation.vocabulary import Json

CAPABILITIES = {
    "claude": ("design", "architecture", "implementation", "tests", "review"),
    "codex": ("implementation", "tests", "review"),
    "pi": ("implementation", "tests"),
    "opencode": ("implementation", "tests"),
}
TAGS = {
    "jobs": ("design",),
    "linus": ("architecture", "implementation"),
    "turing": ("tests",),
    "reviewer": ("review",),
}


def propose(roles: Sequence[Role], preferred: Sequence[str]) -> Json:
    """``preferred`` has the kinds that can direct, first choice first."""
    if not roles or not preferred:
        nothing: Json = {"byPlatform": {}, "singlePlatform": None, "singlePlatformAgents": [], "assignments": []}
        return {"status": "no-platform", **nothing}

    def first_covering(tags: Sequence[str]) -> str | None:
        return next((kind for kind in preferred if set(tags) <= set(CAPABILITIES[kind])), None)

    tagged = [(role, _tags(role)) for role in sorted(roles, key=lambda role: role.id)]
    single = first_covering([tag for _, tags in tagged for tag in tags]) or preferred[0]
    assignments = [
        {"roleId": role.id, "agent": role.agent, "platform": first_covering(tags) or single, "tags": list(tags)}
        for role, tags in tagged
    ]
    groups = {kind: [each["agent"] for each in assignments if each["platform"] == kind] for kind in preferred}
    by_platform = {kind: agents for kind, agents in groups.items() if agents}
    return {
        "status": "split" if len(by_platform) > 1 else "single",
        "byPlatform": by_platform,
        "singlePlatform": single,
        "singlePlatformAgents": [role.agent for role, _ in tagged],
        "assignments": assignments,
    }


def _tags(role: Role) -> tuple[str, ...]:
    return TAGS.get(role.id.lower()) or (("review",) if "reviewer" in role.lanes else ("implementation", "tests"))
