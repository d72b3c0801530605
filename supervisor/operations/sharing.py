"""Writing a project's ``meerkat.toml``, and trusting what it brings."""

from pathlib import Path

from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.project_file import FILE_NAME, entries_to_trust, project_file_text, taken_from
from supervisor.foundation.projects import Project, read_projects
from supervisor.loop.host.projects import shared_of
from supervisor.operations.projects import change_project, find_project


def write_project_file(project: Project) -> Path:
    file = project.directory() / FILE_NAME
    try:
        with file.open("x", encoding="utf-8") as opened:
            opened.write(project_file_text(project))
    except FileExistsError:
        raise MeerkatError(f"{file} is already there. Edit it, or delete it first.") from None
    except OSError as error:
        raise MeerkatError(f"Cannot write {file}: {error.strerror}.") from None
    return file


async def trust_project(config: Config, name: str | None, here: Path, *, drops_own: bool) -> tuple[Project, list[str]]:
    """Return the project, and the entries that are newly trusted. ``drops_own`` lets the file's win from now on."""
    project = find_project(read_projects(config.projects_file), name, here)
    if not (shared := await shared_of(project)):
        raise MeerkatError(f"The base of {project.name} has no {FILE_NAME} with anything in it. Commit one there.")
    dropped = [key for key in shared if key != "protect" and key in project.own_keys] if drops_own else []
    entries = entries_to_trust(shared if drops_own else taken_from(project, shared))
    saved = await change_project(
        config, project.name, here, None, {**dict.fromkeys(dropped), "trusted": entries or None}, keeps_files=True
    )
    return saved, [each for each in entries if each not in project.trusted]
