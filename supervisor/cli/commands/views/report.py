"""``report``."""

import json
import time

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, result, wants_json
from supervisor.foundation.errors import UsageError
from supervisor.operations.report.gathering import gather
from supervisor.operations.report.markdown import render_markdown
from supervisor.operations.report.page import page_of
from supervisor.operations.report.period import parse_start
from supervisor.operations.report.text import render_text


@click.command(cls=Command)
@click.option(
    "--since",
    metavar="WHEN",
    help="Start the report here: 12h, 22:00, today, yesterday, or an ISO date or time. Default: noon yesterday.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "html", "json"]),
    help="The output format. Default: text.",
)
async def report(since: str | None, form: str | None) -> None:
    """Report what needs you, what became of each card, and what it cost.

    \b
      meerkat report
      meerkat report --since 22:00
      meerkat report --since 7d --format markdown > week.md
      meerkat report --format html > report.html
    """
    if wants_json() and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} ask for two formats. Leave one out.")
    start = None if since is None else parse_start(since, time.time())
    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        seen = await gather(config, store, start, asks_remotes=True)
    if form == "json":
        click.echo(json.dumps(seen, indent=2))
    elif form == "html":
        from supervisor.web.report import render_html  # only this format needs the slow import of jinja2

        click.echo(render_html(page_of(seen)))
    else:
        render = render_markdown if form == "markdown" else render_text
        result(seen, lambda: render(page_of(seen)))
