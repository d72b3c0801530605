"""The manual's lists are the product's own."""

import re
from pathlib import Path

import click
import pytest

from loopstate.lifecycle.states import STATES
from loopstate.lifecycle.transitions import OPEN, TABLE
from loopstate.lifecycle.waits import RULES
from supervisor.cli.main import meerkat as top_command
from supervisor.foundation.settings import BoardSettings, KindSettings, LoopSettings
from supervisor.foundation.vocabulary import PREFIX

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def settings_table(model):
    def shown(value):
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int) and value and value % 2**20 == 0:
            return f"{value // 2**20} MiB"
        return ",".join(value) if isinstance(value, tuple) else "" if value is None else value

    rows = [
        f"| `{field.alias.removeprefix(PREFIX)}` | {shown(field.default)} | {field.description} |\n"
        for field in model.model_fields.values()
    ]
    return "".join(["| Key | Default | Meaning |\n|---|---|---|\n", *rows])


@pytest.mark.parametrize("model", [LoopSettings, KindSettings, BoardSettings])
def test_every_setting_is_documented_with_its_default(model):
    assert settings_table(model) in (ROOT / "docs/reference/settings.md").read_text()


def state_diagram():
    """The moves from one state to another. Those that start almost anywhere are drawn from one box."""
    lines = ["flowchart TD"]
    for row in (row for row in TABLE if row.target):
        sources = [source.name() for source in row.sources if source != row.target]
        if set(row.sources) >= set(OPEN):
            sources = ["any_open_delivery" if row.sources == OPEN else "any_job_with_no_steps_ahead"]
        if sources:
            lines.append(f"    {' & '.join(sources)} -->|{row.event.__name__}| {row.target.name()}")
    return "\n".join(["```mermaid", *lines, "```"])


def test_the_diagram_of_states_is_drawn_from_the_table():
    page = (ROOT / "docs/reference/architecture.md").read_text()

    assert state_diagram() in page, f"Put this in docs/reference/architecture.md:\n{state_diagram()}"
    assert [name for name in STATES if f"| `{name}` |" not in page] == []


def test_every_wait_is_documented_with_what_ends_it():
    page = (ROOT / "docs/reference/waits.md").read_text()
    sections = dict(re.findall(r"^## Waits that end by (?:an |the )?(\w+)\n(.*?)(?=^## |\Z)", page, re.M | re.S))

    assert [code for code, rule in RULES.items() if f"| `{code}` |" not in sections[rule.ends_by]] == []


def test_every_command_is_documented():
    names = [
        f"{name} {inner}".strip()
        for name, command in top_command.commands.items()
        for inner in (command.commands if isinstance(command, click.Group) else [""])
    ]
    page = (ROOT / "docs/reference/commands.md").read_text()

    assert [name for name in names if not re.search(rf"`{name}[ `]", page)] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each link within the repository, as its file and its anchor, which may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    """The names that GitHub and Gitea give to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"

    assert set((ROOT / "docs").rglob("*.md")) - {file for file, _ in links(index)} == {index}
