"""The SeedPayload that `agents-inc share --stdin` takes: building one, and judging one.

That command checks only the shape and one scope rule, so what needs a catalog is checked here.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from supervisor.foundation.vocabulary import Json
from supervisor.stack.catalog.model import Catalog
from supervisor.stack.libraries import is_exclusive

MAX_EXTERNAL_BYTES = 262_144


def _not_null(value: object) -> object:
    if value is None:
        raise ValueError("it may be left out, but may not be null")
    return value


def _skill_folder(files: dict[str, str]) -> dict[str, str]:
    if "SKILL.md" not in files or sum(len(text.encode()) for text in files.values()) > MAX_EXTERNAL_BYTES:
        raise ValueError(f"it needs a SKILL.md, and at most {MAX_EXTERNAL_BYTES} bytes")
    return files


T = TypeVar("T")
Omittable = Annotated[T | None, BeforeValidator(_not_null)]
Scope = Literal["project", "global"]


class _Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, defer_build=True)


class _Skill(_Wire):
    install: Literal["plugin", "eject"]
    scope: Scope
    assignments: dict[str, Literal["lazy", "preloaded"]]


class _Agent(_Wire):
    on: Omittable[bool] = None
    model: Omittable[Literal["opus", "fable", "sonnet", "haiku"]] = None
    effort: Omittable[Literal["low", "medium", "high", "xhigh", "max"]] = None
    scope: Omittable[Scope] = None


class _AgentV6(_Agent):
    codex_model: Omittable[Annotated[str, Field(min_length=1)]] = None


class _External(_Wire):
    display_name: str
    description: str
    category_id: str
    repo: str
    path: str
    files: Annotated[dict[str, str], AfterValidator(_skill_folder)]


V = TypeVar("V")
A = TypeVar("A", bound=_Agent)


class _Payload(_Wire, Generic[V, A]):
    v: V
    matrix_version: str
    stack_id: str | None
    description: Omittable[str] = None
    marketplace: Omittable[str] = None
    skills: dict[str, _Skill]
    agents: dict[str, A]
    external: Omittable[dict[str, _External]] = None


SCHEMAS: Mapping[int, type[_Payload[Any, Any]]] = {5: _Payload[Literal[5], _Agent], 6: _Payload[Literal[6], _AgentV6]}


@dataclass(frozen=True)
class Verdict:
    problems: Mapping[str, str]  # by dotted path; with none, the payload is accepted
    keys_dropped: bool = False


def build_payload(
    catalog: Catalog,
    assignments: Mapping[str, Sequence[str]],
    *,
    agents: Sequence[str] = (),
    stack_id: str | None = None,
    version: int = 5,
) -> Json:
    """``assignments`` gives each skill's agents. An unknown id is carried, for ``faults_of`` to name."""

    def load_state(skill: str, agent: str) -> str:
        return catalog.load_state(skill, agent) if skill in catalog.skills and agent in catalog.agents else "lazy"

    holders = {agent for assigned in assignments.values() for agent in assigned}
    return {
        "v": version,
        "matrixVersion": catalog.version,
        "stackId": stack_id,
        "skills": {
            skill: {"install": "plugin", "scope": "global", "assignments": {a: load_state(skill, a) for a in assigned}}
            for skill, assigned in assignments.items()
        },
        "agents": {agent: {"on": True} for agent in agents if agent not in holders},
    }


def judge(payload: Json, version: int) -> Verdict:
    """Say what `share` would. Like it, look at scopes only once the shape is right."""
    try:
        seed = SCHEMAS[version].model_validate(payload)
    except ValidationError as error:
        return Verdict({".".join(map(str, problem["loc"])): problem["msg"] for problem in error.errors()})
    reachable = {name for name, agent in seed.agents.items() if agent.scope == "project" or agent.on is False}
    problems = {
        f"skills.{name}.assignments.{agent}": "A project skill needs an agent whose scope is project too"
        for name, skill in seed.skills.items()
        for agent in skill.assignments
        if skill.scope == "project" and agent not in reachable
    }
    return Verdict(problems, keys_dropped=seed.model_dump(by_alias=True, exclude_unset=True) != payload)


def faults_of(payload: Json, catalog: Catalog, version: int) -> list[str]:
    verdict = judge(payload, version)
    if verdict.problems:
        return [f"{path}: {problem}." for path, problem in verdict.problems.items()]
    dropped = [f"The payload has keys that version {version} would drop."] if verdict.keys_dropped else []
    return [*dropped, *_unknown_ids(payload, catalog), *_clashes(payload, catalog)]


def _unknown_ids(payload: Json, catalog: Catalog) -> Iterator[str]:
    for skill in payload["skills"]:
        if skill not in catalog.skills and skill not in payload.get("external", ()):
            yield f"The catalog has no skill {skill}."
    assigned = (agent for skill in payload["skills"].values() for agent in skill["assignments"])
    for agent in sorted({*assigned, *payload["agents"]} - catalog.agents.keys()):
        yield f"The roster has no agent {agent}."
    if payload["stackId"] not in (None, *(stack.id for stack in catalog.stacks)):
        yield f"The catalog has no stack {payload['stackId']}."


def _clashes(payload: Json, catalog: Catalog) -> Iterator[str]:
    known = (skill for skill in payload["skills"] if skill in catalog.skills)
    for category, skills in catalog.sharing_a_category(known).items():
        if is_exclusive(category):
            yield f"The category {category.id} is exclusive, but holds {' and '.join(skills)}."
