"""``project add``, ``set``, ``init``, ``trust``, ``list`` and ``remove``."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from supervisor.cli.base import DIR, FILE, Group, load, option_group, remark, result
from supervisor.cli.completion import known_projects
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.projects import CHECK_RETRIES, MAX_CHECK_RETRIES, Project, read_projects
from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import FORGES, LANDINGS, SANDBOX_MODES, Json
from supervisor.loop.limits.budget import describe_limits
from supervisor.operations.connection import connect
from supervisor.operations.project_text import describe_project, describe_registration
from supervisor.operations.projects import (
    as_it_runs,
    change_project,
    entry_fields,
    idle_patterns,
    project_for,
    remove_project,
)
from supervisor.operations.sharing import trust_project, write_project_file


@click.group(cls=Group)
def project() -> None:
    """Register folders, and set how each is prepared and checked.

    \b
      meerkat project add ~/code/shop
      meerkat project list
    """


_entry_options = option_group(
    click.option(
        "--setup", metavar="CMD", multiple=True, help="Run this in each new worktree. Repeatable; '' for none."
    ),
    click.option("--verify", metavar="CMD", multiple=True, help="Check every card with this. Repeatable; '' for none."),
    click.option(
        "--copy",
        metavar="PATH",
        multiple=True,
        help="Copy this untracked file into each worktree. Repeatable; '' for none.",
    ),
    click.option(
        "--tests",
        metavar="GLOB",
        multiple=True,
        help="The test files, as in .gitignore. Repeatable; '' to find them by the usual names.",
    ),
    click.option(
        "--protect",
        metavar="GLOB",
        multiple=True,
        help="Warn of any change here, as of one to CI configuration. Repeatable; '' for none.",
    ),
    click.option(
        "--check-retries",
        metavar="N",
        type=click.IntRange(0, MAX_CHECK_RETRIES),
        help=f"How often a check that fails on the base or at landing runs again. Default: {CHECK_RETRIES}.",
    ),
    click.option(
        "--sandbox",
        type=click.Choice([*SANDBOX_MODES, ""]),
        metavar="off|auto|on",
        help="Whether this project's runs are confined. '' to follow the setting SANDBOX.",
    ),
    click.option(
        "--allow-read", metavar="PATH", multiple=True, help="Let confined runs read this. Repeatable; '' for none."
    ),
    click.option("--allow-write", metavar="PATH", multiple=True, help="Let them write here. Repeatable; '' for none."),
    click.option(
        "--allow-host",
        metavar="HOST",
        multiple=True,
        help="Let them reach only these hosts and their agent's provider. Repeatable; '' for all.",
    ),
    click.option("--base-ref", metavar="REF", help="The branch or commit that cards start from."),
    click.option("--merge-ref", metavar="REF", help="The branch that accepted work is merged into."),
    click.option(
        "--land",
        type=click.Choice(LANDINGS),
        help="merge: merge accepted work locally. push: merge it into the remote's branch. forge: open a pull request, "
        "and follow it. pull-request: open one with gh, and close the card.",
    ),
    click.option("--issues", metavar="LABEL", help="Make a card of each open issue with this label. '' for none."),
    click.option("--remote", metavar="NAME", help="The remote to follow. Default: origin, or a fork's upstream."),
    click.option("--forge", type=click.Choice([*FORGES, ""]), metavar="github|gitea", help="The kind of forge."),
    click.option("--forge-url", metavar="URL", help="Its web address, if the remote's URL does not tell."),
    click.option("--forge-token-file", **FILE, help="A file that holds your token for it."),
)


@project.command("add")
@click.argument("folder", required=False, type=Path, shell_complete=DIR["shell_complete"])
@click.option(
    "--name", "--project", metavar="NAME", help="The project on the board. Default: a new one, named after the folder."
)
@click.option("--dir", "named_folder", type=Path, hidden=True)
@_entry_options
async def add(folder: Path | None, named_folder: Path | None, name: str | None, **entry: Any) -> None:
    """Register FOLDER, or the current repository, as a project.

    If you give no --setup or --verify, Meerkat chooses commands from the project's files.

    \b
      meerkat project add
      meerkat project add ~/code/shop --setup "npm ci" --verify "npm test"
    """
    if named_folder and folder:
        name = name or str(folder)  # accept `add NAME --dir FOLDER`, the form that `project set` takes
    config, fields = load(), entry_fields(**entry)
    async with connect(config, bind=True) as board:
        named = named_folder or folder
        found = await project_for(config, board, named or Path.cwd(), name, fields, exact=named is not None)
    assert found.project
    if found.is_new:
        remark(describe_registration(found))
    saved = await change_project(config, found.project.name, Path.cwd(), None, fields) if fields else found.project
    saved = await _try_forge(config, saved, fields)
    await _warn_of_idle_patterns(saved)
    result(_as_json(await as_it_runs(saved)), saved.name)


@project.command("set")
@click.argument("name", required=False, shell_complete=known_projects)
@click.option("--dir", "folder", **DIR, type=Path, help="Where the project is on this machine.")
@_entry_options
async def set_(name: str | None, folder: Path | None, **entry: Any) -> None:
    """Change the project NAME, or the one that you are in.

    \b
      meerkat project set --verify "make lint" --verify "make test"
      meerkat project set shop --copy .env
      meerkat project set --tests 'spec/' --protect 'migrations/'
      meerkat project set --land forge --issues meerkat
    """
    fields = entry_fields(**entry)
    if not (fields or folder):
        raise UsageError("Nothing to change. Give at least one option; see: meerkat project set --help")
    config = load()
    saved = await _try_forge(config, await change_project(config, name, Path.cwd(), folder, fields), fields)
    await _warn_of_idle_patterns(saved)
    result(_as_json(saved := await as_it_runs(saved)), describe_project(saved))


async def _try_forge(config: Config, saved: Project, fields: Json) -> Project:
    """Say at once what is missing, if the change was about the remote or the forge. A Gitea is recognised."""
    if {"land", "issues", "remote", "forge", "forge_url", "forge_token_file"}.isdisjoint(fields):
        return saved
    from supervisor.forges.trial import find_kind, try_project  # slow to import

    if (saved.uses_forge or saved.forge_token_file) and not saved.forge and (kind := await find_kind(saved)):
        saved = await change_project(config, saved.name, Path.cwd(), None, {"forge": kind})
    try:
        for said in await try_project(config, saved):
            remark(said)
    except MeerkatError as error:
        remark(f"Warning: {error.message}")
    return saved


async def _warn_of_idle_patterns(saved: Project) -> None:
    for pattern in await idle_patterns(saved):
        remark(f"Warning: {pattern!r} matches no file yet. A pattern starts at the top of the repository.")


@project.command("init")
@click.argument("name", required=False, shell_complete=known_projects)
async def init(name: str | None) -> None:
    """Write meerkat.toml, which shares the project's set-up and checks with everyone who clones it.

    \b
      meerkat project init
    """
    config = load()
    async with connect(config, bind=True) as board:
        found = await project_for(config, board, None if name else Path.cwd(), name)
    if not (found.project and found.project.base_ref):
        raise MeerkatError(f"Project {found.board_id} has no git repository here, and the file is read from one.")
    file = write_project_file(await as_it_runs(found.project))
    result({"file": str(file)}, f"Wrote {file}. It counts once it is committed on {found.project.base_ref}.")
    if found.project.own_keys:
        remark("Your own entries still win over it. To follow the file from then on: meerkat project trust --drop-own")


@project.command("trust")
@click.argument("name", required=False, shell_complete=known_projects)
@click.option("--drop-own", is_flag=True, help="Also remove your own entries, where the file has one too.")
async def trust(name: str | None, drop_own: bool) -> None:
    """Let the commands that meerkat.toml now has run with no sandbox.

    \b
      meerkat project list
      meerkat project trust
    """
    saved, entries = await trust_project(load(), name, Path.cwd(), drops_own=drop_own)
    lines = [f"Trusted {printable(each)}" for each in entries] or ["Nothing in it was new."]
    now = await as_it_runs(saved)
    result(
        {**_as_json(now), "newly_trusted": entries}, "\n".join([*lines, *([describe_project(now)] if drop_own else [])])
    )


@project.command("list")
async def list_() -> None:
    """List the projects.

    \b
      meerkat project list
    """
    known = [await as_it_runs(each) for each in read_projects(load(writes=False).projects_file).values()]
    words = (
        "\n\n".join(map(describe_project, known))
        or "No projects yet. `meerkat add` registers the repository that you run it in."
    )
    result({"projects": list(map(_as_json, known))}, words)


@project.command("remove")
@click.argument("name", shell_complete=known_projects)
def remove(name: str) -> None:
    """Forget where a project is. Its cards, branches and worktrees are kept.

    \b
      meerkat project remove shop
    """
    removed = remove_project(load(), name, Path.cwd())
    result(_as_json(removed), f"Removed project {removed.name}.")


def print_limits(config: Config) -> None:
    """Print the limits on spend and runs. Called for a new project, since that is when a user first spends money."""
    remark(f"Limits: {describe_limits(config.loop)}. To see or change them: meerkat config list")


def _as_json(entry: Project) -> Json:
    fields = asdict(entry)
    return {"project": fields.pop("name"), "local_path": fields.pop("path"), **fields}
