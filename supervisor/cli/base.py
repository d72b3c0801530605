"""What every command shares: the global flags, the settings, and how results and errors are printed.

``meerkat --help`` and ``meerkat status`` import this module, so its slow imports are inside its functions.
"""

import functools
import inspect
import json
import os
import sys
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from supervisor.cli.output.style import Line
from supervisor.cli.output.terminal import drawn_for, live_line
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import AGENT_KINDS, RUN_COMMAND, no_supervisor

if TYPE_CHECKING:
    from supervisor.foundation.config import Config
    from supervisor.foundation.loader import Flags

F = TypeVar("F", bound=Callable[..., Any])


def _offer_paths(kind: str) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem[str]]]:
    return lambda context, parameter, typed: [CompletionItem(typed, type=kind)]


# Keyword arguments for a parameter that names a path, so that the shell completes file or folder names.
FILE: dict[str, Any] = {"metavar": "FILE", "shell_complete": _offer_paths("file")}
DIR: dict[str, Any] = {"metavar": "DIR", "shell_complete": _offer_paths("dir")}

_FLAGS: dict[str, dict[str, Any]] = {
    "--url": {"metavar": "URL", "help": "Use the board at exactly this address."},
    "--token": {"metavar": "TOKEN", "help": "The board's token. Prefer TASKD_TOKEN, which ps does not show."},
    "--env-file": {**FILE, "help": "Read the shared settings from this file."},
    "--state-dir": {**DIR, "help": "Keep the supervisor's state in this folder."},
    "--actor-kind": {
        "type": click.Choice(AGENT_KINDS),
        "help": "Read the supervisor's settings from this agent's settings file.",
    },
    "--home": {**DIR, "help": "Look here for the agents' own folders. This never changes the state folder."},
}


def option_group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Combine several click options into one decorator, so that commands can share them."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _store_global_flag(context: click.Context, option: click.Parameter, value: object) -> None:
    if value not in (None, False):
        context.find_root().ensure_object(dict)[option.name] = value


def _global_options(*, hidden: bool) -> list[click.Parameter]:
    shared: dict[str, Any] = {"expose_value": False, "callback": _store_global_flag}
    flags = [click.Option([name], hidden=hidden, **shared, **details) for name, details in _FLAGS.items()]
    return [click.Option(["--json"], is_flag=True, help="Print the result as JSON.", **shared), *flags]


class _WithExamples(click.Command):
    """A command whose help ends with an Examples section, taken from the last unwrapped paragraph of its docstring."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        words, mark, examples = inspect.cleandoc(self.help or "").rpartition("\b\n")
        if mark:
            self.help, self.epilog = words.rstrip(), textwrap.dedent(examples)

    def get_short_help_str(self, limit: int = 45) -> str:
        return super().get_short_help_str(sys.maxsize)  # wrap a long first sentence instead of cutting it

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                formatter.write_text(f"\b\n{self.epilog}")


class Command(_WithExamples):
    """A command that also accepts the global flags after its name. Its function may be a coroutine."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _global_options(hidden=True)
        if inspect.iscoroutinefunction(self.callback):
            self.callback = functools.partial(run_async, self.callback)


class Group(_WithExamples, click.Group):
    """A group that accepts the global flags, and lists its commands in the order in which they were added."""

    command_class = Command
    group_class = type

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _global_options(hidden=self.name != "meerkat")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def run_async(command: Callable[..., Any], **arguments: object) -> Any:
    import anyio

    return anyio.run(functools.partial(command, **arguments))


def given_flags() -> dict[str, Any]:
    """Return the global flags that the user typed, by name."""
    return dict(click.get_current_context().find_root().obj or {})


def flags() -> "Flags":
    """Return the global flags that affect the settings."""
    from supervisor.foundation.loader import Flags

    return Flags(**{name: value for name, value in given_flags().items() if name != "json"})


def load(*, writes: bool = True, warn: bool = True, only_places: bool = False) -> "Config":
    """Load the settings for this command.

    If TaskPanel's state has not been migrated yet, a command that ``writes`` fails. Any other command goes on, with a
    warning unless ``warn`` is false. ``only_places`` loads just the locations of files, so that a command such as
    ``stop`` works even when the settings are broken.
    """
    from supervisor.foundation.loader import load_config

    config = load_config(flags(), os.environ, only_places=only_places)
    if not only_places and (refusal := why_unmigrated(config)):
        from supervisor.install.takeover.limits import with_coming_limits

        if writes:
            raise refusal
        if warn:
            remark(f"Warning: {refusal.message}")
        return with_coming_limits(config)
    return config


def why_unmigrated(config: "Config") -> MeerkatError | None:
    """Return an error if a TaskPanel loop's state still has to be migrated, else None.

    Commands may read that state, but must never create a second state beside it.
    """
    from supervisor.install.takeover.journal import is_unfinished

    if is_unfinished(config.root):
        message = "A migration from TaskPanel's loop was cut short. Run ./install.sh again to finish it."
    elif config.unmigrated:
        message = f"{config.unmigrated} holds the legacy state of TaskPanel's loop. Run ./install.sh to migrate it."
    else:
        return None
    return MeerkatError(message, code="NOT_MIGRATED", remedy="./install.sh")


def wants_json() -> bool:
    return "json" in given_flags()


def result(data: object, text: str | Callable[[], str | list[Line]]) -> None:
    """Print a command's result on standard output: ``data`` with ``--json``, and ``text`` without."""
    if wants_json():
        # Indenting is slow, and only a person at a terminal needs it.
        click.echo(json.dumps(data, indent=2 if sys.stdout.isatty() else None))
        return
    lines = text if isinstance(text, str) else text()
    if words := drawn_for(sys.stdout, [(lines,)] if isinstance(lines, str) else lines):
        click.echo(words)


def remark(text: str) -> None:
    """Print a message on standard error, above the progress line if one is showing."""
    live_line.print_above((text,))


def print_error(error: MeerkatError) -> None:
    remark(f"meerkat: {error.render()}")


def warn_if_no_supervisor(config: "Config", *, only_if_service: bool = False) -> None:
    """Tell the user if no supervisor is running to start their cards.

    With ``only_if_service``, say nothing unless a service is installed. Without a service it is usual to queue cards
    first and run them later, but with a service the user expects a card to start.
    """
    from supervisor.foundation.installation import start_command
    from supervisor.loop import control

    start = start_command(config.root)
    if not (control.is_running(config.state) or (only_if_service and start == RUN_COMMAND)):
        remark(no_supervisor(start))
