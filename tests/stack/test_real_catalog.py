"""What only the real catalog can show."""

import pytest

from supervisor.cli.main import main
from supervisor.stack.catalog.acquiring import acquire
from supervisor.stack.cautions import taught_majors
from supervisor.stack.findings import findings_in
from supervisor.stack.libraries import Libraries
from supervisor.stack.payload import faults_of
from supervisor.stack.proposal import Proposer
from supervisor.stack.traversal.reading import survey
from supervisor.stack.traversal.survey import Dependency, Survey, Workspace
from tests.stack.test_traversal import write


@pytest.fixture
def catalog(real):
    return acquire(real / "catalog.json", real / "agents-later.json", real / "preload-defaults.json", {})


@pytest.mark.parametrize("version", [5, 6])
@pytest.mark.parametrize("roster", [None, "agents.json", "agents-later.json"])
def test_every_stack_yields_a_valid_payload_and_accounts_for_all_its_ids(real, roster, version):
    catalog = acquire(real / "catalog.json", roster and real / roster, real / "preload-defaults.json", {})
    proposer = Proposer(catalog, version)

    assert len(catalog.stacks) == 17
    for stack in catalog.stacks:
        payload, report = proposer.from_intent("", stack.id)

        assert (payload["v"], payload["stackId"], faults_of(payload, catalog, version)) == (version, stack.id, [])
        told = str([report.conflicts, [warning for warning in report.warnings if "retired" in warning]])
        agents = {*payload["agents"], *report.load_states}
        assert [
            each for each in {*stack.skills, *stack.by_agent} - {*payload["skills"], *agents} if each not in told
        ] == []


def test_a_version_counts_only_after_the_librarys_own_name(catalog):
    taught = {library.skill.slug: taught_majors(library) for library in Libraries(catalog)}

    stated = {"tailwind": "4", "react": "19", "angular-standalone": "17+", "eslint-prettier": "9/10", "unistyles": "3"}
    assert {slug: taught[slug] for slug in stated} == stated
    assert [taught[slug] for slug in ("vuetify", "mantine", "litellm", "vercel-postgres")] == [None] * 4


def test_plain_slugs_match_no_package_and_a_shared_package_is_ambiguous(catalog):
    names = ("tasks", "push", "strategies", "webhooks", "bullmq", "posthog-js")

    findings = findings_in(Workspace(dependencies=[Dependency(name) for name in names]), Libraries(catalog))

    outcomes = {finding.library: finding.outcome for finding in findings}
    assert [outcomes[name] for name in names] == [*["absent"] * 4, "mapped", "ambiguous"]


def test_load_states_are_the_mappings(catalog):
    workspace = Workspace(dependencies=[Dependency(name, importers=1) for name in ("react", "vitest")])

    payload, _ = Proposer(catalog, 5).from_repository(Survey([workspace]))

    react, vitest = (payload["skills"][skill]["assignments"] for skill in ("web-framework-react", "web-testing-vitest"))
    assert (react["web-developer"], react["reviewer"]) == ("preloaded", "preloaded")
    assert [agent for agent, state in vitest.items() if state == "preloaded"] == ["web-tester"]


def test_what_only_a_file_shows(catalog):
    paths = ["components.json", "pnpm-workspace.yaml"]
    workspace = Workspace(dependencies=[Dependency("tailwind-merge", importers=1)], paths=paths)

    def found(**options):
        return {each.library: each.is_strong for each in findings_in(workspace, Libraries(catalog), **options)}

    assert found() == {"shadcn-ui": True, "tailwind-merge": True}
    assert found(is_monorepo=True)["pnpm-workspaces"] is False


@pytest.mark.parametrize(
    ("importers", "carried", "runs_on"),
    [
        ({"drizzle-orm": 1, "pg": 1}, "api-database-drizzle", ["api-database-postgresql"]),
        ({"knex": 0, "mysql2": 0}, "api-database-knex", ["api-database-mysql"]),
        ({"mongoose": 2, "mongodb": 2}, "api-database-mongoose", ["api-database-mongodb"]),
        ({"drizzle-orm": 2, "pg": 1}, "api-database-drizzle", ["api-database-postgresql"]),
        ({"drizzle-orm": 1, "pg": 2}, "api-database-postgresql", []),
        ({"drizzle-orm": 1, "mongodb": 1}, None, []),
        ({"drizzle-orm": 1, "pg": 1, "prisma": 1}, None, []),
        ({"drizzle-orm": 1, "pg": 2, "redis": 2}, None, []),
    ],
)
def test_a_driver_yields_on_even_evidence_and_the_conflict_stays_open(catalog, importers, carried, runs_on):
    workspace = Workspace(dependencies=[Dependency(name, importers=files) for name, files in importers.items()])

    payload, report = Proposer(catalog, 5).from_repository(Survey([workspace]))

    (conflict,) = report.conflicts
    assert (list(payload["skills"]), conflict["carried"]) == ([carried] if carried else [], carried)
    assert conflict["runs_on"] == runs_on


def test_the_report_says_why_a_driver_yields(real, capsys):
    assert main(["stack", "--catalog", str(real / "catalog.json"), "--describe", "Drizzle and Postgres"]) == 0

    printed = " ".join(capsys.readouterr().out.split())
    assert "carries api-database-drizzle, which runs on api-database-postgresql, until you choose" in printed


def test_a_documentation_site_beside_the_code_is_a_rival_and_no_migration(catalog):
    dependencies = [Dependency("react", importers=9), Dependency("vitepress", importers=1)]
    workspace = Workspace(dependencies=dependencies, paths=["docs/.vitepress"])

    payload, report = Proposer(catalog, 5).from_repository(Survey([workspace]))

    assert (list(payload["skills"]), report.migrations) == (["web-framework-react"], [])
    assert [each["kind"] for each in report.conflicts] == ["frontend"]


@pytest.mark.parametrize(
    ("path", "libraries"),
    [
        ("deploy/Dockerfile", ["docker"]),
        ("docker/web/Dockerfile", ["docker"]),
        ("ops/compose.yaml", ["docker"]),
        (".devcontainer/Dockerfile", []),
        ("infra/envs/prod/edge/main.tf", ["terraform"]),
        ("examples/aws/main.tf", []),
    ],
)
def test_a_platforms_files_count_below_the_top(catalog, tmp_path, path, libraries):
    _, report = Proposer(catalog, 5).from_repository(survey(write(tmp_path / "repo", {path: ""})))

    assert [(each["library"], each["strength"]) for each in report.findings] == [(name, "weak") for name in libraries]


@pytest.mark.parametrize(
    ("names", "skills"),
    [
        (["@radix-ui/react-icons"], [None]),
        (["@radix-ui/react-dialog"], ["web-ui-radix-ui"]),
        (["vue-i18n", "@intlify/unplugin-vue-i18n"], ["web-i18n-vue-i18n"] * 2),
    ],
)
def test_a_package_is_mapped_by_what_it_is_and_not_by_its_scope(catalog, names, skills):
    findings = findings_in(Workspace(dependencies=[Dependency(name) for name in names]), Libraries(catalog))

    assert [finding.skill for finding in findings] == skills
