"""What a user said or has, and a proposal must not misread."""

import json

import pytest

from supervisor.cli.main import main
from supervisor.stack.catalog.acquiring import acquire
from supervisor.stack.proposal import Proposer
from supervisor.stack.traversal.reading import survey


@pytest.fixture
def proposer(catalog_file):
    return Proposer(acquire(catalog_file, None, None, {}), 5)


@pytest.mark.parametrize(
    ("text", "libraries"),
    [
        ("Hono, no Prisma or Drizzle", {"Hono"}),
        ("Hono without Prisma or Drizzle, and Vitest", {"Hono", "Vitest"}),
        ("Hono, neither Prisma nor Drizzle", {"Hono"}),
        ("Hono or Fastify", {"Hono", "Fastify"}),
        ("Vue. Next we want Hono", {"Vue", "Hono"}),
        ("Next, Hono", {"Next", "react", "Hono"}),
    ],
)
def test_a_description_names_only_the_libraries_that_it_asks_for(proposer, text, libraries):
    _, report = proposer.from_description(text)

    assert {finding["library"] for finding in report.findings} == libraries


def test_a_config_file_is_evidence_also_for_a_library_that_the_catalog_lacks(proposer, tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (repo / "package.json").write_text(json.dumps({"devDependencies": {"wrangler": "3", "turbo": "2"}}))
    (repo / "wrangler.toml").touch()

    _, report = proposer.from_repository(survey(repo))

    assert {each["library"]: (each["outcome"], each["strength"]) for each in report.findings} == {
        "wrangler": ("absent", "strong"),
        "turbo": ("absent", "weak"),
    }


def test_an_empty_proposal_is_not_offered_for_publishing(catalog_file, capsys):
    assert main(["stack", "--catalog", str(catalog_file), "--describe", "React and Vue"]) == 0

    printed = capsys.readouterr().out
    assert "nothing to publish" in printed
    assert "agents-inc share" not in printed
