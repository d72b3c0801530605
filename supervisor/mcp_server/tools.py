"""The tools, each a call to ``operations``. A tool's docstring and parameters are what the client's model reads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from loopstate.store import open_store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import UsageError
from supervisor.foundation.projects import read_projects
from supervisor.foundation.text import both_ends
from supervisor.foundation.vocabulary import Json
from supervisor.loop.limits.caveats import caveats_for
from supervisor.operations import overview, views
from supervisor.operations.adding import queue_card
from supervisor.operations.cards import Draft
from supervisor.operations.connection import connect
from supervisor.operations.importing.applying import import_rows
from supervisor.operations.importing.formats import read_cards
from supervisor.operations.importing.progress import Progress
from supervisor.operations.importing.rows import describe
from supervisor.operations.projects import find_project
from supervisor.operations.report.gathering import gather
from supervisor.operations.report.markdown import render_markdown
from supervisor.operations.report.page import page_of

# With these, a model could run a command outside the sandbox, land work unseen, or work in any folder.
FORBIDDEN = ("run", "verify", "accept", "dir")
MAX_PLAN = 1_000_000  # characters
MAX_DIFF = 200_000
CARDS_OF_A_STATUS = 50


def refuse_forbidden(names: Iterable[str]) -> None:
    if found := [name for name in FORBIDDEN if name in set(names)]:
        raise UsageError(
            f"Nothing was added: {', '.join(found)} cannot be set through MCP. "
            "Leave that out, or ask the user to run `meerkat add` or `meerkat import`."
        )


@dataclass(frozen=True)
class Tools:
    load: Callable[[], Config]  # for each call, since the server lives as long as its client
    _importing: anyio.Lock = field(default_factory=anyio.Lock)

    async def add_card(
        self,
        title: str,
        body: str = "",
        project: str | None = None,
        criteria: tuple[str, ...] = (),
        after: tuple[str, ...] = (),
        priority: str | None = None,
        kind: str | None = None,
        model: str | None = None,
    ) -> Json:
        """Queue a task for a coding agent, which sees only the card and the repository. The user accepts the result.

        `project` defaults to the one in the current folder. `after` names cards whose work this one builds on.
        """
        config = self.load()
        draft = Draft(title, body or None, priority, kind, model, None, "human", (), criteria, known_kinds=config.kinds)
        card, _ = await queue_card(config, draft, folder=None, project=_registered(config, project), after=after)
        return {
            "identifier": card.identifier,
            "project": card.project,
            "warnings": caveats_for(config, [(kind, model)]),
        }

    async def import_plan(self, text: str, project: str | None = None, dry_run: bool = False) -> Json:
        """Queue many cards from the text of a plan: Markdown, CSV or JSON. If any card is invalid, none is added.

        In Markdown each `- [ ] Title` is a card, indented lines are its body, and `after: Other title` orders it.
        The plans of tools such as spec-kit, Kiro, Task Master and Jira are read too, and set no command or project.
        """
        if len(text) > MAX_PLAN:
            raise UsageError(f"A plan has at most {MAX_PLAN:,} characters. Import it in parts.")
        config, reading = self.load(), read_cards(text)
        refuse_forbidden([name for row in reading.rows for name in row.values])
        for row in reading.rows:
            row.values["project"] = [_registered(config, row.text("project") or project)]
        async with self._importing:
            plan = await import_rows(
                config, reading, {}, Path.cwd(), dry_run=dry_run, on_registered=lambda _: None, progress=Progress()
            )
        cards = [
            {"identifier": each.card and each.card.identifier, "title": each.draft.title, "is_new": each.is_new}
            for each in plan
        ]
        warnings = caveats_for(config, {(each.draft.kind, each.draft.model) for each in plan})
        left_out = list(map(vars, reading.left_out))
        return {"cards": cards, "notes": describe(reading.notes), "warnings": warnings, "left_out": left_out}

    async def status(self) -> Json:
        """The registered projects, and the cards with what each waits for."""
        with open_store((config := self.load()).state, create=False) as store:
            seen = await overview.status(config, store, limit=CARDS_OF_A_STATUS)
        return {**seen, "projects": list(read_projects(config.projects_file))}

    async def show_card(self, card: str) -> Json:
        """One card: its text, checks, warnings, verdict, cost and comments."""
        with open_store((config := self.load()).state, create=False) as store:
            async with connect(config) as board:
                return await views.show(config, store, board, card)

    async def diff(self, card: str, stat: bool = False, last_round: bool = False) -> str:
        """What a card has committed. A long diff loses its middle, so ask for `stat` first."""
        with open_store((config := self.load()).state, create=False) as store:
            return both_ends(await views.diff(config, store, card, stat=stat, last_round=last_round), MAX_DIFF)

    async def report(self) -> str:
        """What needs the user, what became of each card since noon yesterday, and what it cost."""
        with open_store((config := self.load()).state, create=False) as store:
            return render_markdown(page_of(await gather(config, store, None)))


def _registered(config: Config, name: str | None) -> str:
    known = read_projects(config.projects_file)
    if name is not None and name not in known:  # `find_project` would take a path too
        names = ", ".join(known) or "none"
        raise UsageError(f"There is no project {name!r}. There are: {names}. The user adds one: meerkat project add")
    return find_project(known, name, Path.cwd()).name
