"""The manual's lists are the product's own."""

import re
from pathlib import Path

import click
import pytest

from supervisor.cli.main import meerkat as top_command
from supervisor.foundation.settings import BoardSettings, KindSettings, LoopSettings
from supervisor.foundation.vocabulary import PREFIX

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
    assert settings_table(model) in (ROOT / "docs/settings.md").read_text()


def test_every_command_is_documented():
    names = [
        f"{name} {inner}".strip()
        for name, command in top_command.commands.items()
        for inner in (command.commands if isinstance(command, click.Group) else [""])
    ]
    page = (ROOT / "docs/commands.md").read_text()

    assert [name for name in names if not re.search(rf"`{name}[ `]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
