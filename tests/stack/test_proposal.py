"""From a small repository, a description or a pick to the payload and the report."""

import json

import pytest

from supervisor.stack.catalog.acquiring import acquire
from supervisor.stack.proposal import Proposer
from supervisor.stack.traversal.reading import survey

REACT, VUE = "web-framework-react", "web-framework-vue-composition-api"
NEXT, NUXT, ASTRO = (f"web-meta-framework-{slug}" for slug in ("nextjs", "nuxt", "astro"))


@pytest.fixture
def proposer(catalog_file):
    return Proposer(acquire(catalog_file, None, None, {}), 5)


@pytest.fixture
def propose(proposer, tmp_path):
    """Each workspace is its packages, with the number of files that import each, and its other files."""

    def propose(workspaces, files=()):
        root = tmp_path / "repo"
        contents = {"package.json": json.dumps({"workspaces": ["*"]}), **dict(files)}
        for path, packages in workspaces.items():
            contents[f"{path}/package.json"] = json.dumps({"dependencies": dict.fromkeys(packages, "*")})
            for place, (package, importers) in enumerate(packages.items()):
                contents |= {f"{path}/src/{place}-{each}.ts": f"import '{package}'" for each in range(importers)}
        for path, text in contents.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        return proposer.from_repository(survey(root))

    return propose


def outcomes(report):
    return {each["library"]: (each["outcome"], each["strength"], each["skill"]) for each in report.findings}


def sides(conflict):
    return {side["skill"] for side in conflict["sides"]}


def test_two_signals_are_strong_and_what_the_catalog_lacks_is_reported(propose):
    packages = {"react": 2, "react-dom": 1, "vitest": 0, "zustand": 0, "dayjs": 1, "react-markdown": 1}

    payload, report = propose({"web": packages}, {"web/vitest.config.ts": ""})

    assert outcomes(report) == {
        "react": ("mapped", "strong", REACT),
        "react-dom": ("mapped", "strong", REACT),
        "vitest": ("mapped", "strong", "web-testing-vitest"),
        "zustand": ("mapped", "weak", "web-client-state-zustand"),
        "dayjs": ("absent", "strong", None),
        "react-markdown": ("absent", "strong", None),
    }
    assert set(payload["skills"]) == {REACT, "web-testing-vitest", "web-client-state-zustand"}
    assert any("manifest-only" in warning and "zustand" in warning for warning in report.warnings)


def test_a_weak_finding_beside_a_strong_one_is_left_out_and_is_no_conflict(propose):
    payload, report = propose({"api": {"hono": 1, "fastify": 0}, "web": {"react": 1}, "old": {"vue": 0, "pinia": 0}})

    assert (set(payload["skills"]), report.conflicts) == ({"api-api-hono", REACT}, [])


def test_python_libraries_are_absent_whatever_they_resemble(propose):
    manifest = '[project]\nname = "api"\ndependencies = ["fastapi", "prisma"]'

    payload, report = propose({}, {"pyproject.toml": manifest, "app.py": "import fastapi, prisma"})

    assert {outcome for outcome, *_ in outcomes(report).values()} == {"absent"}
    assert (payload["skills"], report.workspaces[0]["domains"]) == ({}, {"api": "fastapi"})


def test_skills_go_to_their_workspaces_agents_and_root_tooling_to_all(propose):
    root = {"package.json": json.dumps({"workspaces": ["*"], "devDependencies": {"@biomejs/biome": "*"}})}

    payload, _ = propose({"web": {"react": 1}, "api": {"hono": 1, "vitest": 1}}, {**root, "biome.json": "{}"})

    def domains(skill):
        return {agent.partition("-")[0] for agent in payload["skills"][skill]["assignments"]} & {"web", "api", "cli"}

    assert [domains(skill) for skill in (REACT, "web-testing-vitest")] == [{"web"}, {"api"}]
    assert domains("shared-tooling-biome") == {"web", "api"}


def test_a_plugin_at_the_root_and_a_servers_types_make_no_domain(propose):
    root = {"package.json": json.dumps({"workspaces": ["*"], "devDependencies": {"@vitejs/plugin-react": "*"}})}

    _, report = propose({"web": {"react": 1, "@trpc/server": 0}}, root)

    assert outcomes(report)["@vitejs/plugin-react"] == ("mapped", "weak", REACT)
    assert [list(workspace["domains"]) for workspace in report.workspaces] == [[], ["web"]]


def test_root_tooling_alone_makes_no_agent(propose):
    payload, report = propose({".": {"@biomejs/biome": 0}}, {"biome.json": "{}", "Dockerfile": ""})

    assert [skill["assignments"] for skill in payload["skills"].values()] == [{}, {}]
    assert any("no agent is proposed" in warning for warning in report.warnings)


def test_frontends_are_compared_by_their_bases_and_the_loser_takes_its_own_along(propose):
    payload, report = propose({"shop": {"next": 12}, "admin": {"vue": 4, "pinia": 9}})

    (conflict,) = report.conflicts
    assert (sides(conflict), conflict["carried"], conflict["sides"][-1]["workspaces"]) == (
        {REACT, VUE},
        REACT,
        ["shop"],
    )
    assert set(payload["skills"]) == {NEXT, REACT}


def test_even_evidence_carries_neither_and_the_empty_category_is_named(propose):
    payload, report = propose({"a": {"react": 2}, "b": {"vue": 2}})

    assert (payload["skills"], report.conflicts[0]["carried"]) == ({}, None)
    assert any("web-framework is empty" in warning for warning in report.warnings)


def test_two_frameworks_in_one_workspace_are_a_migration_to_the_one_that_is_wired(propose):
    config = {"web/vite.config.ts": "import vue from '@vitejs/plugin-vue'"}

    payload, report = propose({"web": {"react": 9, "vue": 1, "@vitejs/plugin-vue": 0}}, config)

    assert (set(payload["skills"]), report.conflicts) == ({VUE}, [])
    assert (sides(report.migrations[0]), report.migrations[0]["about"]) == ({REACT, VUE}, "web")


def test_islands_are_no_migration(propose):
    payload, report = propose({"site": {"astro": 1, "react": 5}})

    assert (set(payload["skills"]), report.conflicts, report.migrations) == ({ASTRO, REACT}, [], [])


def test_exclusive_and_incompatible_skills_are_conflicts(propose):
    payload, report = propose({"a": {"drizzle-orm": 3, "eslint": 2}, "b": {"@prisma/client": 1, "@biomejs/biome": 1}})

    assert [each["kind"] for each in report.conflicts] == ["exclusive", "incompatible"]
    assert set(payload["skills"]) == {"api-database-drizzle", "shared-tooling-eslint-prettier"}


def test_another_major_is_proposed_with_a_warning_and_so_is_an_unmet_requirement(propose):
    lock = {"lockfileVersion": 3, "packages": {"node_modules/tailwindcss": {"version": "3.4.1"}}}

    payload, report = propose({".": {"tailwindcss": 1, "pinia": 1}}, {"package-lock.json": json.dumps(lock)})

    assert set(payload["skills"]) == {"web-styling-tailwind", "web-client-state-pinia"}
    assert any("tailwindcss is at v3" in warning and "teaches v4" in warning for warning in report.warnings)
    assert any(f"pinia requires {VUE}" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("React, Hono and Drizzle", {"React": REACT, "Hono": "api-api-hono", "Drizzle": "api-database-drizzle"}),
        ("We use next.js with FastAPI, not Vue", {"next.js": NEXT, "FastAPI": None, "react": REACT}),
        ("nuxt", {"nuxt": NUXT, "vue-composition-api": VUE}),
    ],
)
def test_a_description_gives_weak_findings(proposer, text, expected):
    _, report = proposer.from_description(text)

    assert {each["library"]: each["skill"] for each in report.findings} == expected
    assert {each["strength"] for each in report.findings} == {"weak"}


def test_an_intent_has_no_payload_until_a_pick_which_stays_as_it_is(proposer):
    stack = next(stack for stack in proposer.catalog.stacks if REACT in stack.skills)

    nothing, offered = proposer.from_intent("my next shop, in Vue", None)
    payload, report = proposer.from_intent("my next shop, in Vue", stack.id.upper())

    assert (nothing, offered.pick) == (None, None)
    assert 2 <= len(offered.candidates) <= 4
    assert (payload["stackId"], REACT in payload["skills"], VUE in payload["skills"]) == (stack.id, True, False)
    assert [sides(each) for each in report.conflicts if each["kind"] == "pick"] == [{REACT, VUE}]


@pytest.mark.parametrize(
    ("packages", "domains"),
    [
        ({"@redwoodjs/graphql-server": 1}, ["api"]),
        ({"@redwoodjs/web": 1, "react": 1}, ["web"]),
        ({"react": 1, "@react-email/components": 1}, []),
        ({"react": 1, "@react-email/components": 1, "@react-router/dev": 0, "express": 1}, ["web", "api"]),
        ({"react": 1, "@react-pdf/renderer": 1, "@tanstack/react-start": 1}, ["web"]),
        ({"react": 1, "@react-email/components": 1, "astro": 1}, ["web"]),
    ],
)
def test_a_workspaces_packages_give_its_domains(propose, packages, domains):
    _, report = propose({"app": packages})

    assert list(report.workspaces[1]["domains"]) == domains


@pytest.mark.parametrize(
    ("name", "config", "domains"),
    [
        ("wrangler.jsonc", '{"assets": {"directory": "dist"}, /* "main": "a.ts" */}', ["web"]),
        ("wrangler.toml", '[assets]\ndirectory = "dist"', ["web"]),
        ("wrangler.json", '{"assets": {"directory": "dist"}, "main": "a.ts"}', ["web", "api"]),
        ("wrangler.json", '{"assets": {}, "env": {"live": {"main": "a.ts"}}}', ["web", "api"]),
        ("wrangler.toml", 'name = "a"', ["web", "api"]),
        ("wrangler.toml", "[assets", ["web", "api"]),
    ],
)
def test_a_worker_that_only_hands_out_files_is_no_api(propose, name, config, domains):
    _, report = propose({"web": {"react": 1}}, {f"web/{name}": config})

    assert list(report.workspaces[1]["domains"]) == domains


@pytest.mark.parametrize(
    ("path", "strength"),
    [
        *[(path, "strong") for path in ("jest.config.js", ".jestrc", ".jestrc.json", "jest.json", "jest.toml")],
        *[(path, "weak") for path in ("jest.js", "jest-e2e.config.js", "old/jest.config.js")],
    ],
)
def test_a_config_file_that_is_named_for_an_unknown_library_is_its_second_signal(propose, path, strength):
    _, report = propose({"api": {"jest": 0}}, {f"api/{path}": ""})

    assert outcomes(report) == {"jest": ("absent", strength, None)}


def test_a_library_is_reported_before_its_plugins_in_other_workspaces(propose):
    _, report = propose({"a": {"@hono/zod-validator": 1}, "b": {"hono": 3}})

    assert list(outcomes(report)) == ["hono", "@hono/zod-validator"]


def test_a_conflict_gives_each_sides_weightiest_evidence_first(propose):
    _, report = propose({"a": {"react": 1}, "b": {"react": 5}, "c": {"vue": 2}})

    assert report.conflicts[0]["sides"][0]["evidence"][0] == "react: package.json, imported by 5 files"
