"""A project put into words."""

from dataclasses import replace
from typing import Any

from supervisor.foundation.project_file import FILE_NAME
from supervisor.foundation.projects import CHECK_RETRIES, Project
from supervisor.foundation.text import one_line, printable
from supervisor.foundation.vocabulary import strings
from supervisor.operations.projects import Registered, as_it_runs

_IN_PLACE = "This is not a git repository, so cards work in the folder itself, one at a time."


def describe_registration(found: Registered) -> str:
    """Describe a project that has just been registered, and how to change it."""
    assert found.project
    name = found.project.name
    lines = [f"Registered project {describe_project(found.project)}"]
    if found.reasons:
        lines.append(f"These were chosen from {', '.join(found.reasons)}, and are run once on the base commit first.")
    if found.project.base_ref:
        lines.append(
            "Cards start from what is committed there. Your checkout, and its uncommitted changes, are left alone."
        )
    else:
        lines.append(_IN_PLACE)
    return "\n".join(
        [*lines, f"To change the project: meerkat project set {name} --verify CMD --setup CMD --copy PATH"]
    )


async def describe_proposal(found: Registered) -> str:
    """Describe the project that a dry run would have registered."""
    assert found.project
    commands: dict[str, Any] = {key: strings(found.entry.get(key)) for key in ("setup", "verify", "copy", "trusted")}
    proposed = replace(found.project, base_ref=found.entry.get("base_ref"), **commands)
    words = f"Would register project {describe_project(await as_it_runs(proposed))}"
    return words if proposed.base_ref else f"{words}\n{_IN_PLACE}"


def describe_project(entry: Project) -> str:
    rows = [
        *([("fault", entry.fault)] if entry.fault else []),
        *([("base", entry.base_ref)] if entry.base_ref else []),
        *([("land", entry.land)] if entry.land != "merge" else []),
        *([("remote", entry.remote)] if entry.remote else []),
        *([("issues", entry.issues)] if entry.issues else []),
        *([("forge", " ".join(forge))] if (forge := strings([entry.forge, entry.forge_url])) else []),
        *(("setup", command) for command in entry.setup or ["(none)"]),
        *(("verify", command) for command in entry.verify or ["(none, so cards are delivered unchecked)"]),
        ("copy", ", ".join(entry.copy) or "(none)"),
        *([("tests", ", ".join(entry.tests))] if entry.tests else []),
        *([("protect", ", ".join(entry.protect))] if entry.protect else []),
        *([("agents", one_line(entry.instructions, 300))] if entry.instructions else []),
        *([("shared", f"{', '.join(entry.from_file)}, from {FILE_NAME}")] if entry.from_file else []),
        *(("new", f"{each} (used only confined, until: meerkat project trust)") for each in entry.untrusted),
        *([("retries", str(entry.check_retries))] if entry.check_retries != CHECK_RETRIES else []),
        *([("sandbox", entry.sandbox)] if entry.sandbox else []),
        *(("read", path) for path in entry.allow_read),
        *(("write", path) for path in entry.allow_write),
        *([("hosts", ", ".join(entry.allow_host))] if entry.allow_host else []),
    ]
    return "\n".join(
        [f"{entry.name}  {entry.path or '(no folder)'}", *(f"  {key:7} {printable(value)}" for key, value in rows)]
    )
