"""Adding a card, and editing one."""

import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from loopstate.store import Store
from supervisor.foundation.card import META_KIND, META_MODEL, META_RESEARCH, META_RUN, META_SANDBOX, META_VERIFY, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.kind_names import unknown_kind
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import (
    ACCEPTANCE_MODES,
    BUILT_IN_KINDS,
    MAX_CRITERIA,
    PRIORITIES,
    Json,
    Status,
    strings,
)
from supervisor.loop.acceptance.rivals import pick_among, rivals_of
from supervisor.loop.host.agents import installed_roles
from supervisor.operations.connection import change_card, find_card

MAX_TITLE_LENGTH = 1000
MAX_DESCRIPTION_BYTES = 512 * 1024
MAX_CHECKS = 20


@dataclass(frozen=True)
class Draft:
    """What a user says about a card. In an edit, a field that is None stays, and a blank one is cleared."""

    title: str | None = None
    body: str | None = None
    priority: str | None = None
    kind: str | None = None
    model: str | None = None
    script: str | None = None
    accept: str | None = None
    verify: Sequence[str] = ()
    criteria: Sequence[str] = ()
    sandbox: str | None = None  # "yes" confines it, whatever the settings say
    research: str | None = None  # "yes" makes its result an answer, and "plan" a plan
    known_kinds: Collection[str] = field(default=BUILT_IN_KINDS, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.title is not None and not self.title.strip():
            raise UsageError("A card needs a title. Say in a few words what should be done.")
        if len(self.title or "") > MAX_TITLE_LENGTH:
            raise UsageError(f"A title has at most {MAX_TITLE_LENGTH} characters. Put the rest in the body.")
        if len((self.body or "").encode(errors="replace")) > MAX_DESCRIPTION_BYTES:
            raise UsageError(f"A body has at most {MAX_DESCRIPTION_BYTES // 1024} KiB. Put the rest in the repository.")
        if "\0" in (self.body or ""):
            raise UsageError("The body is not text: it holds a NUL byte. Check that it is the right file.")
        if len(self.criteria) > MAX_CRITERIA or len(self.verify) > MAX_CHECKS:
            raise UsageError(f"A card has at most {MAX_CRITERIA} criteria and {MAX_CHECKS} checks. Split it.")
        if self.kind and self.kind not in self.known_kinds:
            raise unknown_kind(self.kind, self.known_kinds)
        for name, choices in (("priority", PRIORITIES), ("accept", ACCEPTANCE_MODES)):
            if (value := getattr(self, name)) and value not in choices:
                raise UsageError(f"{name} is {value!r}. Choose one of {', '.join(choices)}.")
        if self.script and (self.kind or self.model):
            raise UsageError("--run takes the place of an agent, so it does not go with --kind or --model.")
        if self.research and (self.script or self.verify):
            raise UsageError("--research gives an answer and no change, so it does not go with --run or --verify.")

    def fields(self) -> Json:
        verify = strings(list(self.verify))
        meta = {
            META_RUN: self.script,
            META_KIND: self.kind,
            META_MODEL: self.model,
            META_SANDBOX: self.sandbox,
            META_RESEARCH: self.research,
            META_VERIFY: None if not self.verify else list(verify) if len(verify) > 1 else "".join(verify),
        }
        return {
            "title": self.title,
            "description": self.body,
            "priority": self.priority,
            "acceptance_mode": self.accept,
            "meta": {key: value for key, value in meta.items() if value is not None} or None,
        }


def assignee_for(config: Config, role: str | None) -> str:
    if role is None or role.casefold() == config.board.agent.casefold():
        return config.board.agent
    roles = installed_roles(config)
    if found := roles.find(role, "worker"):
        return found.agent
    names = ", ".join(each.agent for each in roles.all if "worker" in each.lanes) or "none"
    raise MeerkatError(" ".join([f"No worker role {role!r} is installed. Those that are: {names}.", *roles.warnings]))


async def add_card(
    board: BoardClient, project: str, assignee: str, draft: Draft, after: Sequence[Card] = (), meta: Json | None = None
) -> Card:
    _check_same_project(project, after)
    card = await create_card(
        board, project, assignee, draft, key=str(uuid.uuid4()), awaits_links=bool(after), meta=meta
    )
    try:
        return await link_and_queue(board, card, after) if after else card
    except MeerkatError:
        with suppress(MeerkatError):
            await change_card(board, card.id, lambda now: board.move(now, Status.CANCELED))
        raise


def _check_same_project(project: str, after: Sequence[Card]) -> None:
    for predecessor in after:
        if predecessor.project != project:
            raise MeerkatError(
                f"{predecessor.identifier} is in project {predecessor.project}, and this card would be in {project}. "
                "--after builds on a card's commits, so both must be in one repository. "
                f"To order them anyway: meerkat wait {predecessor.identifier} && meerkat add …"
            )


async def create_card(
    board: BoardClient,
    project: str,
    assignee: str,
    draft: Draft,
    *,
    key: str,
    awaits_links: bool,
    meta: Json | None = None,
) -> Card:
    """If an unfinished card was created with the same ``key``, the board returns that one."""
    fields = new_card_fields(project, assignee, draft, meta)
    # A board takes a second card for one assignee to be the first again, unless their keys differ.
    # In `todo`, a card could be claimed before it has its links.
    return await board.create({**fields, "idem": key, "status": Status.BACKLOG if awaits_links else Status.TODO})


def new_card_fields(project: str, assignee: str, draft: Draft, meta: Json | None = None) -> Json:
    fields = draft.fields()
    criteria = {"acceptance": list(strings(list(draft.criteria)))} if draft.criteria else {}
    return {
        **fields,
        "project_id": project,
        "assignee": assignee,
        "force_create": True,  # without it, a name that is part of another would be taken for that one
        "meta": {**(fields["meta"] or {}), **criteria, **(meta or {})},
        "status": Status.TODO,
    }


async def link_and_queue(board: BoardClient, card: Card, after: Sequence[Card]) -> Card:
    for predecessor in after:
        await board.add_predecessor(card, predecessor)

    async def queue(now: Card) -> Card:
        return await board.move(now, Status.TODO) if now.status == Status.BACKLOG else now

    return await change_card(board, card.id, queue)


async def find_predecessors(board: BoardClient, refs: Sequence[str]) -> list[Card]:
    return list({card.id: card for card in [await find_predecessor(board, ref) for ref in refs]}.values())


async def find_predecessor(board: BoardClient, ref: str) -> Card:
    """A rival that has lost stands for the pick."""
    card = await find_card(board, ref)
    if card.type == "review":
        raise MeerkatError(
            f"{card.identifier} is a review, which has no work to build on. Name the card that it reviews."
        )
    return await pick_among(board, card) or card


async def _check_no_cycle(board: BoardClient, card: Card, after: Sequence[Card]) -> None:
    """The board does not know that a card which comes after one rival waits for them all."""
    waited_for = list(after)
    for each in waited_for:
        if each.id == card.id:
            raise MeerkatError(f"That makes a cycle: {card.identifier} would wait for itself. Nothing was changed.")
        more = [*await board.predecessor_cards(each.id), *(await rivals_of(board, each) if each.awaits_pick else ())]
        waited_for += {one.id: one for one in more if all(one.id != known.id for known in waited_for)}.values()


async def add_predecessors(store: Store, board: BoardClient, ref: str, refs: Sequence[str]) -> Card:
    """The card is out of the queue meanwhile, so that it cannot start without them."""
    after, card = await find_predecessors(board, refs), await find_card(board, ref)
    _check_same_project(card.project, after)
    await _check_no_cycle(board, card, after)

    async def set_aside(now: Card) -> Card:
        if now.status not in (Status.TODO, Status.BACKLOG) or now.mark or store.jobs.get(now.id):
            raise MeerkatError(
                f"{now.identifier} has already started, so it can come after no other card. Add a new one."
            )
        return await board.move(now, Status.BACKLOG) if now.status == Status.TODO else now

    await change_card(board, card.id, set_aside)
    try:
        known = await board.predecessors(card.id)
        for predecessor in (each for each in after if each.id not in known):
            await board.add_predecessor(card, predecessor)
    finally:
        card = await link_and_queue(board, card, ()) if card.status == Status.TODO else card
    return card


async def edit_card(board: BoardClient, ref: str, draft: Draft) -> Card:
    fields = {**draft.fields(), "acceptance": list(strings(list(draft.criteria))) or None}
    if all(value is None for value in fields.values()):
        raise UsageError("Nothing to change. Give at least one option; see: meerkat edit --help")
    if draft.accept:
        fields["reason"] = "Changed with meerkat edit."  # TaskPanel's board changes the mode only with a reason

    async def edit(card: Card) -> Card:
        if card.rivals and draft.accept not in (None, "human"):
            raise UsageError(f"{card.identifier} has rivals, among which only a human picks.")
        if card.research and (draft.script or draft.verify):
            raise UsageError(f"{card.identifier} gives an answer and no change, so it takes no --run or --verify.")
        if card.script and draft.script is None and (draft.kind or draft.model):
            raise UsageError(f"{card.identifier} runs a script, not an agent. To change that, add: --run ''")
        return await board.update(card.id, {**fields, "if_version": card.version})

    return await change_card(board, ref, edit)
