"""The cards that an agent proposes for a goal: how it is asked for them, and reading its answer. Pure."""

import json
import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from loopstate.lifecycle.record import PlannedCard
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import one_line, printable
from supervisor.foundation.vocabulary import MAX_CRITERIA

MAX_CARDS = 50
RULES = (
    "The card states a goal. Read the repository, and split the goal into cards, each one change that can be reviewed "
    "alone and leaves the tests passing. The agent of a card sees only that card, so say in it all that it must know.",
    f"Put the whole plan, of at most {MAX_CARDS} cards, in one ```json block in your final message, like this: "
    '[{"id": "a", "title": "…", "body": "…", "criteria": ["…"], "priority": "medium", "after": []}]',
    "`after` has the ids of the cards whose work a card builds on, and `priority` is low, medium, high or urgent. "
    "There are no other keys.",
)

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class _Card(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: _Name | None = None
    title: _Name
    body: str = ""
    criteria: list[_Name] = Field([], max_length=MAX_CRITERIA)
    priority: Literal["low", "medium", "high", "urgent"] = "medium"
    after: list[_Name] = []


def read_plan(answer: str) -> tuple[PlannedCard, ...]:
    """An error's message is for the agent."""
    try:
        cards = TypeAdapter(list[_Card]).validate_python(_json_in(answer))
    except ValidationError as invalid:
        faults = (f"{'.'.join(map(str, each['loc'])) or 'the plan'}: {each['msg']}" for each in invalid.errors()[:10])
        raise MeerkatError(f"The plan is not valid. {'; '.join(faults)}.") from None
    if not 0 < len(cards) <= MAX_CARDS:
        raise MeerkatError(f"The plan has {len(cards)} cards, and must have from 1 to {MAX_CARDS}.")
    places = {card.id or card.title: place for place, card in enumerate(cards)}
    if len(places) < len(cards):
        raise MeerkatError("Two cards of the plan have the same id.")
    if unknown := [name for card in cards for name in card.after if name not in places]:
        raise MeerkatError(f"`after` names {one_line(unknown[0])}, which is the id of no card in the plan.")
    try:
        TopologicalSorter({card.id or card.title: card.after for card in cards}).prepare()
    except CycleError as cycle:
        raise MeerkatError(f"The plan has a cycle: {' after '.join(cycle.args[1][::-1])}.") from None
    return tuple(
        PlannedCard(
            one_line(card.title, 1000),
            printable(card.body).strip(),
            tuple(map(printable, card.criteria)),
            card.priority,
            tuple(dict.fromkeys(places[name] for name in card.after)),
        )
        for card in cards
    )


def _json_in(answer: str) -> object:
    """The last block, since an agent may quote an earlier plan first."""
    start = [0, *(found.end() for found in re.finditer(r"(?:^|\s)```json\b", answer, re.IGNORECASE))]
    fault = ""
    for place in reversed(start):
        try:
            plan, _ = json.JSONDecoder(strict=False).raw_decode(answer[place:].strip().removeprefix("```").lstrip())
        except (ValueError, RecursionError) as error:
            fault = fault or str(error)
        else:
            return plan["cards"] if isinstance(plan, dict) and plan.keys() == {"cards"} else plan
    if len(start) == 1:
        raise MeerkatError("The final message has no plan, since it has no ```json block.")
    raise MeerkatError(f"The plan in the final message is not JSON: {fault}.")
