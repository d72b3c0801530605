"""The table of commands, and the click group that imports a command's module only when that command is used.

Importing the settings and the HTTP client takes several times as long as ``meerkat --help`` or ``meerkat status``.
With this table, a command's module can have its imports at the top without slowing any other command.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from supervisor.cli.base import Group


class Entry(NamedTuple):
    module: str  # inside this package
    summary: str  # the first sentence of the command's docstring; a test checks that the two agree


# In the order in which `meerkat --help` lists them.
COMMANDS = {
    "add": Entry("cards.add", "Queue a card, and print its identifier."),
    "import": Entry("cards.import_", "Queue many cards from Markdown, CSV or JSON."),
    "plan": Entry("cards.add", "Have an agent propose the cards for a goal."),
    "schedule": Entry("cards.schedule", "List and remove the schedules of cards that recur."),
    "run": Entry("supervisor.run", "Run the supervisor."),
    "status": Entry("views.status", "List the cards, and what each one waits for."),
    "show": Entry("views.show", "Show one card: its branch, runs, checks and report."),
    "logs": Entry("views.logs", "Show what a card's agent said and did."),
    "diff": Entry("views.diff", "Show what a card has committed."),
    "spend": Entry("views.spend", "Add up tokens and dollars by day, agent, project and card."),
    "wait": Entry("cards.wait", "Wait until the given cards, or all cards, have run."),
    "report": Entry("views.report", "Report what needs you, what became of each card, and what it cost."),
    "open": Entry("views.open", "Open the dashboard in your browser."),
    "accept": Entry("cards.review", "Merge cards, after running their checks on the merged result."),
    "reject": Entry("cards.review", "Send a card back to its agent for a new round."),
    "answer": Entry("cards.review", "Answer a card's question."),
    "note": Entry("cards.steer", "Tell a card's agent something before it delivers."),
    "take": Entry("cards.steer", "Stop a card's run, and go on with its conversation in your terminal."),
    "revert": Entry("cards.steer", "Undo a card that has landed, through the project's checks."),
    "allow": Entry("cards.review", "Let an agent work on an outsider's issue, which you have read."),
    "edit": Entry("cards.edit", "Change a card."),
    "cancel": Entry("cards.cancel", "Cancel cards and stop their runs."),
    "retry": Entry("cards.cancel", "Queue blocked or cancelled cards again."),
    "tick": Entry("supervisor.tick", "Look at the board once, and start the cards that can start."),
    "pause": Entry("supervisor.pause", "Start no more cards or agents."),
    "resume": Entry("supervisor.pause", "End a pause."),
    "stop": Entry("supervisor.stop", "Stop the supervisor and its runs."),
    "project": Entry("setup.project", "Register folders, and set how each is prepared and checked."),
    "config": Entry("setup.config", "List and change settings."),
    "board": Entry("supervisor.board", "Run or stop the embedded board."),
    "service": Entry("supervisor.service", "Have systemd, launchd or cron keep the supervisor alive."),
    "migrate": Entry("supervisor.migrate", "Stop TaskPanel's loop and take over its state."),
    "demo": Entry("setup.demo", "Run four cards on a sample repository, with a stub agent."),
    "doctor": Entry("checks.doctor", "Say whether tonight's queue would run, and what mends it."),
    "detect": Entry("checks.detect", "Show what is installed and running here."),
    "audit-config": Entry("checks.audit_config", "List every fault in the settings, and where each value comes from."),
    "stack": Entry("setup.stack", "Propose the skills that a repository's agents need."),
    "mcp": Entry("setup.mcp", "Let your interactive agent add cards and read their results."),
    "completion": Entry("setup.completion", "Print the script that completes commands, cards and projects in a shell."),
}


class _ImportedOnUse(Mapping[str, click.Command]):
    """The commands by name. Looking one up imports its module; listing the names imports nothing."""

    def __getitem__(self, name: str) -> click.Command:
        module = import_module(f"{__name__}.{COMMANDS[name].module}")
        [command] = [each for each in vars(module).values() if isinstance(each, click.Command) and each.name == name]
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class LazyGroup(Group):
    """The group of all ``COMMANDS``. Help and completion read the table, because click would import every command."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, commands=_ImportedOnUse(), **kwargs)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem[str]]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name].summary) for name in names), *options]
