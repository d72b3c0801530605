import json
import os
import shutil
from pathlib import Path

import pytest

from supervisor.agents.role_catalog import MAX_CATALOG_BYTES, publish_roles
from supervisor.agents.role_discovery import discover, shim_folder
from supervisor.agents.roles import Roles

KINDS = ("claude", "codex", "pi", "opencode")
CLAUDE, CODEX, PI, OPENCODE = (f"{name}/skills" for name in (".claude", ".codex", ".agents", ".config/opencode"))


def install(parent, name, **fields):
    folder = parent / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\nname: {name}\n---\n\nWork well.\n")
    (folder / "role.json").write_text(json.dumps({"schema": "meerkat-role", "id": name} | fields))
    return folder


def ids(roles):
    return [role.id for role in roles.all]


@pytest.fixture
def catalog(home):
    return home / "root/roles.json"


def test_a_home_without_skills_has_no_roles_and_no_warnings(home):
    assert discover(home, KINDS) == Roles()


def test_a_taskpanel_role_reaches_its_agent_whole(home):
    shutil.copytree(Path(__file__).parents[1] / "install/legacy-home" / CLAUDE, home / CLAUDE)
    text = discover(home, KINDS).find("LINUS", "worker").instructions("claude", "worker")
    assert text.startswith("You are Linus (Developer).")
    for part in ("- Make the change", "- Ask before", "Read the card", "- The tests pass.", f"{home / CLAUDE}/linus"):
        assert part in text
    assert "description:" not in text


def test_missing_and_mistyped_fields_get_their_defaults(home):
    shapes = [" ", 7, *"abcdefghijklmnopq"]
    install(home / CLAUDE, "a", id=" ada ", agent=3, lanes=["boss"], shapes=shapes, default_reviewer="yes")
    [role] = discover(home, KINDS).all
    assert (role.id, role.agent, role.native_agent, role.title, role.summary) == ("ada", "ada", "ada", "ada", "")
    assert (role.lanes, role.shapes, role.default_reviewer) == (("worker",), tuple("abcdefghijklmnop"), False)


def test_the_first_kind_supplies_the_fields_and_each_kind_its_own_files(home):
    for skills in (CLAUDE, PI, OPENCODE):
        install(home / skills, "ada", title=skills)
    [role] = discover(home, ["pi", *KINDS]).all
    assert (role.title, role.installed_on) == (PI, ("pi", "claude", "opencode"))
    assert str(home / CLAUDE) in role.instructions("claude", "worker")
    assert str(home / PI) in role.instructions("codex", "worker")


def test_a_role_is_found_by_either_name_within_its_lanes(home):
    install(home / CLAUDE, "ada", agent="Lovelace")
    roles = discover(home, KINDS)
    assert roles.find("ADA", "worker") == roles.find("lovelace", "worker") == roles.all[0]
    assert roles.find("ada", "reviewer") is roles.find("Ann", "worker") is roles.reviewer() is None


def test_the_default_reviewer_comes_before_the_first_one_found(home):
    install(home / CLAUDE, "a", default_reviewer=True)
    install(home / CLAUDE, "b", lanes=["reviewer"])
    install(home / CLAUDE, "c", lanes=["reviewer"])
    assert discover(home, KINDS).reviewer().id == "b"
    install(home / CODEX, "d", lanes=["worker", "reviewer"], default_reviewer=True)
    assert discover(home, KINDS).reviewer().id == "d"


@pytest.mark.parametrize("fields", [{"id": "ADA"}, {"agent": "lovelace"}, {"agent": "Ada"}, {"id": "Lovelace"}])
def test_a_role_that_reuses_a_name_is_dropped_with_a_warning(home, fields):
    install(home / CLAUDE, "ada", agent="Lovelace")
    rival = install(home / CODEX, "rival", **fields)
    roles = discover(home, KINDS)
    assert [(role.id, role.installed_on) for role in roles.all] == [("ada", ("claude",))]
    assert str(rival) in roles.warnings[0]


def test_only_real_folders_with_our_schema_are_roles(home):
    install(home / CLAUDE, ".hidden", id="hidden")
    install(home / CLAUDE, "foreign", schema="other")
    (home / CLAUDE / "linked").symlink_to(install(home, "linked"))
    (home / CLAUDE / "plain-skill").mkdir()
    (home / CLAUDE / "README.md").touch()
    assert discover(home, KINDS) == Roles()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ('{"schema": "meerkat-role",}', "line 1"),
        ("[" * 30_000, "not valid JSON"),
        ("[]", "JSON object"),
        ('{"schema": "meerkat-role", "id": "../up"}', '"id"'),
        ('{"schema": "meerkat-role", "id": "a", "agent": "two\\nlines"}', "one line"),
        (" " * 40_000, "32 KiB"),
        (os.mkfifo, "not a file"),
        (os.mkdir, "not a file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_role_is_skipped_with_its_file_and_cause(home, content, cause):
    file = install(home / CLAUDE, "broken") / "role.json"
    install(home / CLAUDE, "sound")
    file.unlink()
    content(file) if callable(content) else file.write_text(content)
    roles = discover(home, KINDS)
    [warning] = roles.warnings
    assert ids(roles) == ["sound"]
    assert str(file) in warning
    assert cause in warning


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_are_read_as_editors_save_them(home, encoding):
    folder = install(home / CLAUDE, "zoe")
    (folder / "role.json").write_bytes('{"schema": "meerkat-role",\r\n"id": "zoe", "agent": "Zoë"}'.encode(encoding))
    (folder / "SKILL.md").write_bytes("---\r\nname: zoe\r\n---\r\nBe naïve.\r\n".encode(encoding))
    assert discover(home, KINDS).all[0].instructions("claude", "worker").startswith("You are Zoë.\n\nBe naïve.\n\n")


def test_a_role_without_its_skill_file_still_serves(home):
    (install(home / CLAUDE, "ada") / "SKILL.md").unlink()
    roles = discover(home, KINDS)
    assert "SKILL.md" in roles.warnings[0]
    assert roles.all[0].instructions("claude", "worker").startswith("You are ada.")


@pytest.mark.parametrize("path", ["../out.md", "./in.md", "~/in.md", "a\\in.md", "link.md", "role.json", "no.md", 5])
def test_a_reference_must_be_a_markdown_file_inside_the_skill(home, path):
    folder = install(home / CLAUDE, "ada", self_check=path)
    for file in (folder / "in.md", folder.parent / "out.md"):
        file.touch()
    (folder / "link.md").symlink_to("../out.md")
    roles = discover(home, KINDS)
    assert roles.all[0].self_check is None
    assert "self_check" in roles.warnings[0]


@pytest.mark.parametrize("key", ["reviewer_prompt", "reviewer_handoff"])
def test_each_lane_gets_its_own_reference_however_long_the_skill_is(home, key):
    folder = install(home / CLAUDE, "ada", self_check="a.md", system_prompt="Be brief.", **{key: "b.md"})
    for name, text in {"SKILL.md": "é" * 100_000, "a.md": "Check yourself.", "b.md": "Check them."}.items():
        (folder / name).write_text(text)
    worker, reviewer = (discover(home, KINDS).all[0].instructions("claude", lane) for lane in ("worker", "reviewer"))
    assert ("Check yourself." in worker, "Check them." in worker, "Be brief." in worker) == (True, False, True)
    assert ("Check yourself." in reviewer, "Check them." in reviewer) == (False, True)
    assert 32_000 < len(worker.encode()) < 33_000


def test_a_roles_folder_replaces_the_scan_and_belongs_to_the_primary_kind(home):
    install(home / CLAUDE, "scanned")
    director = home / CLAUDE / "meerkat-director/SKILL.md"
    director.parent.mkdir()
    director.touch()
    missing = discover(home, KINDS, home / "team")
    assert (missing.all, missing.source, len(missing.warnings)) == ((), None, 1)

    install(home / "team", "ada")
    roles = discover(home, ["codex", "claude"], home / "team")
    assert (ids(roles), roles.all[0].installed_on, roles.source) == (["ada"], ("codex",), "explicit")
    assert roles.director == {"claude": director}


def test_a_shim_folder_counts_only_with_taskctl_in_it(home):
    for folder in (".agents/bin", ".codex/bin"):
        (home / folder).mkdir(parents=True)
    (home / ".agents/bin/taskctl").touch()
    assert [shim_folder(home, kind) for kind in ("pi", "codex", "script")] == [home / ".agents/bin", None, None]


def test_the_catalog_is_in_taskctls_schema_and_names_only_kinds_that_it_knows(home, catalog):
    install(home / CLAUDE, "zed")
    for skills in (CODEX, OPENCODE):
        install(home / skills, "ada", agent="Ada", shapes=["bugs"], system_prompt="Not for the board.")
    assert publish_roles(catalog, discover(home, KINDS), "codex", 0)
    published = json.loads(catalog.read_text())
    ada, _ = published.pop("roles")
    assert published == {
        "schema": "meerkat-role-catalog/1",
        "source": "skills",
        "primary_kind": "codex",
        "updated_at": "1970-01-01T00:00:00.000Z",
    }
    assert ada == {
        "id": "ada",
        "agent": "Ada",
        "native_agent": "ada",
        "title": "Ada",
        "summary": "",
        "lanes": ["worker"],
        "shapes": ["bugs"],
        "responsibilities": [],
        "boundaries": [],
        "installed_on": ["codex"],
        "default_reviewer": False,
    }


def test_the_catalog_is_written_only_when_it_would_change(home, catalog):
    def publish(now):
        return publish_roles(catalog, discover(home, KINDS), "claude", now)

    assert (publish(0), catalog.exists()) == (False, False)
    folder = install(home / CLAUDE, "ada", summary="half of a pair: \ud800")
    assert (publish(1), publish(2)) == (True, False)
    catalog.write_text("{broken")
    assert publish(3)
    shutil.rmtree(folder)
    assert (publish(4), publish(5), json.loads(catalog.read_text())["roles"]) == (True, False, [])


def test_the_catalog_of_the_most_and_wordiest_roles_stays_within_its_limit(home, catalog):
    prose = {key: ["x" * 400] * 16 for key in ("shapes", "responsibilities", "boundaries")}
    for number in range(33):
        install(home / CLAUDE, f"role{number}", title="t" * 5000, agent=f"{number}{'🦊' * 98}", **prose)
    roles = discover(home, KINDS)
    publish_roles(catalog, roles, "claude", 0)
    assert "limit of 32 roles" in roles.warnings[0]
    assert len(json.loads(catalog.read_bytes())["roles"]) == 32
    assert catalog.stat().st_size <= MAX_CATALOG_BYTES
