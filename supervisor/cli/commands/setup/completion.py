"""``completion``. Every new shell runs this command, so it imports nothing slow."""

import click
from click.shell_completion import get_completion_class

from supervisor.cli.base import Command, result


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")))
def completion(shell: str) -> None:
    """Print the script that completes commands, cards and projects in a shell.

    \b
      eval "$(meerkat completion bash)"    # in ~/.bashrc
      eval "$(meerkat completion zsh)"     # in ~/.zshrc, after compinit
      meerkat completion fish > ~/.config/fish/completions/meerkat.fish
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(click.get_current_context().find_root().command, {}, "meerkat", "_MEERKAT_COMPLETE").source()
    result({"shell": shell, "script": script}, script.rstrip())
