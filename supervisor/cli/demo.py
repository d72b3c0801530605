"""``demo``."""

import click

from supervisor.cli.frame import Command


@click.command(cls=Command)
def demo() -> None:
    """Run a few script cards on a sample repository. It spends no tokens, and leaves nothing behind.

    \b
      meerkat demo
    """
    from supervisor.cli.sample import show_sample

    show_sample()
