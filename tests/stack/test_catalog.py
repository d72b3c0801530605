import json
import os

import psutil
import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.stack.catalog import checkout, documents, installed
from supervisor.stack.catalog.acquiring import CACHE, acquire
from supervisor.stack.catalog.model import Agent, Category, Requirement

REACT = "web-framework-react"
METADATA = """# a comment
category: web-framework
slug: react
domain: web
displayName: React
cliDescription: Components
usageGuidance: >-
  Use with
  React 19.
"""


def get(catalog=None, agents=None, preload=None):
    return acquire(catalog, agents, preload, os.environ)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def make_checkout(folder, version="2.3.0"):
    write(folder / "package.json", {"version": version})
    write(folder / "src/skills" / REACT / "metadata.yaml", METADATA)
    return folder


def stand_in(home, script):
    """Install an `agents-inc`, and return the file that logs its calls."""
    log = 'echo "$* $AGENTS_INC_SKIP_NEW_VERSION_CHECK" >> "$HOME/calls"'
    write(home / "bin/agents-inc", f"#!/bin/sh\n{log}\n{script}\n").chmod(0o755)
    return home / "calls"


def test_a_given_file_yields_skills_relations_and_stacks_and_no_cli_is_asked(catalog_file, home):
    calls = stand_in(home, "")
    catalog = get(catalog_file)
    assert catalog.skills["web-meta-framework-nextjs"].requires == (Requirement((REACT,)),)
    assert catalog.skills[REACT].conflicts_with == {"web-framework-vue-composition-api"}
    assert catalog.category_of(REACT) == Category("web-framework", "Framework", "web", True, True)
    assert catalog.stacks[2].by_agent["cli-tester"] == ()
    assert catalog.assumptions[0] == f"The catalog comes from {catalog_file}, given with --catalog."
    assert (catalog.version, catalog.warnings, catalog.preload, calls.exists()) == ("1.0.0", [], None, False)


def test_the_later_generation_does_not_say_what_is_required(catalog_file):
    document = json.loads(catalog_file.read_text())
    for category in document["categories"].values():
        del category["required"]
    catalog = get(write(catalog_file, document))
    assert catalog.category_of(REACT).is_required is None
    assert catalog.warnings == ["The catalog does not say which categories are required."]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(catalog_file, encoding):
    expected = get(catalog_file)
    catalog_file.write_text(catalog_file.read_text(), encoding=encoding, newline="\r\n")
    assert get(catalog_file) == expected


def test_broken_entries_are_passed_over_and_named(catalog_file):
    document = json.loads(catalog_file.read_text())
    document["skills"] |= {"bare": {"slug": "bare"}, "odd": 7}
    document["skills"][REACT] |= {"displayName": "\x1b[2JRe\nact", "requires": None}
    document["categories"]["api-api"]["exclusive"] = "perhaps"
    del document["suggestedStacks"][1]["id"]
    catalog = get(write(catalog_file, document))
    assert catalog.skills[REACT].name == "Re act"
    assert [stack.id for stack in catalog.stacks] == ["next-shop", "small-cli"]
    assert catalog.category_of("api-api-hono").is_exclusive is None
    skills, categories, stacks, unknown = catalog.warnings
    assert skills == "Broken skills were passed over: bare (category: Field required); odd (it is not an object)."
    assert "api-api (exclusive: " in categories
    assert "number 2 (id: " in stacks
    assert unknown == "The catalog does not say whether these are exclusive: api-api."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("\n", "is empty"),
        ("{", "is not valid JSON"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        ("[]", "does not hold a JSON object"),
        ({"plugins": []}, "is no catalog"),
    ],
)
def test_a_bad_given_catalog_never_falls_through(tmp_path, home, content, cause):
    make_checkout(home / CACHE / "good")
    path = tmp_path / "bad.json"
    with pytest.raises(MeerkatError, match=cause):
        get(path if content is None else write(path, content))


def test_a_catalog_over_the_limit_is_refused(catalog_file, monkeypatch):
    monkeypatch.setattr(documents, "MAX_JSON_BYTES", 1024)
    with pytest.raises(MeerkatError, match="limit of 1 KiB"):
        get(catalog_file)


def test_bare_metadata_gives_skills_and_admits_what_it_cannot_tell(tmp_path):
    catalog = get(make_checkout(tmp_path / "skills"))
    react = catalog.skills[REACT]
    assert (react.slug, react.description, react.guidance) == ("react", "Components", "Use with React 19.")
    assert catalog.category_of(REACT) == Category("web-framework", "web-framework", "web", None, None)
    assert catalog.assumptions[1:] == ["The matrix version, 2.3.0, comes from the checkout's package.json."]
    assert catalog.warnings[0] == checkout.UNTOLD
    assert "--agents" in catalog.warnings[1]


def test_a_checkout_prefers_its_whole_catalog(tmp_path, catalog_file):
    write(make_checkout(tmp_path / "skills") / checkout.MATRIX, catalog_file.read_text())
    assert get(tmp_path / "skills").stacks == get(catalog_file).stacks


def test_a_folder_that_is_no_checkout_is_refused(folder):
    with pytest.raises(MeerkatError, match="top folder of a marketplace checkout"):
        get(folder)


def test_hostile_metadata_and_a_lost_version_do_no_harm(tmp_path):
    folder = make_checkout(tmp_path / "skills")
    (folder / "package.json").unlink()
    bomb = "a0: &a0 {k: x}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(30))
    texts = {"bomb": f"{bomb}slug: *a30\ncategory: *a30", "deep": "[" * 600, "huge": "#" * 70_000, "torn": "a: ["}
    for name, text in texts.items():
        write(folder / "src/skills" / name / "metadata.yaml", text)
    catalog = get(folder)
    assert (list(catalog.skills), catalog.version) == ([REACT], "unknown")
    assert [name for name in texts if name in " ".join(catalog.warnings)] == list(texts)


@pytest.mark.parametrize("command", ["catalog", "search"])
def test_the_cli_is_asked_when_its_help_lists_the_flag(home, catalog_file, command):
    cases = f'"{command} --help") echo "  --json  As JSON";; "{command} --json") cat "{catalog_file}";; *) exit 127;;'
    calls = stand_in(home, f'case "$*" in {cases} esac')
    make_checkout(home / CACHE / "other")
    assert get().assumptions[0] == f"The catalog comes from `agents-inc {command} --json`."
    assert calls.read_text().splitlines()[-2:] == [f"{command} --help true", f"{command} --json true"]


def test_a_cli_without_the_flag_is_only_asked_for_help(home):
    calls = stand_in(home, "echo 'USAGE search QUERY --json-schema'")
    make_checkout(home / CACHE / "a-private-one", "9.0.0")
    make_checkout(home / CACHE / "github-agents-inc-skills-0123456789abcdef")
    catalog = get()
    assert catalog.version == "2.3.0"
    assert "Only one of the 2 cached sources" in catalog.warnings[0]
    assert calls.read_text().splitlines() == ["catalog --help true", "search --help true"]


@pytest.mark.parametrize(("answer", "cause"), [("echo table", "is not valid JSON"), ("exit 2", "--json` failed")])
def test_a_cli_that_answers_badly_gives_way_to_the_cache(home, answer, cause):
    stand_in(home, f'if [ "$2" = --help ]; then echo --json; else {answer}; fi')
    make_checkout(home / CACHE / "one")
    catalog = get()
    assert catalog.version == "2.3.0"
    assert cause in catalog.assumptions[0]


def test_a_cli_that_hangs_is_ended_with_its_children(home, monkeypatch):
    monkeypatch.setattr(installed, "TIMEOUT_SECONDS", 0.5)
    stand_in(home, 'sleep 60 & echo $! > "$HOME/child"; wait')
    with pytest.raises(MeerkatError, match=r"did not end within 0\.5 s"):
        get()
    assert ends(int((home / "child").read_text()))


def ends(pid):
    try:
        child = psutil.Process(pid)
        return child.status() == psutil.STATUS_ZOMBIE or child.wait(5) is None
    except psutil.TimeoutExpired:
        return child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_with_no_route_the_error_says_what_was_tried_and_what_to_do(home):
    with pytest.raises(MeerkatError) as raised:
        get()
    _, *tried, remedy = raised.value.message.splitlines()
    assert tried == [
        "  - No --catalog was given.",
        "  - agents-inc is not on PATH.",
        f"  - {home / CACHE} holds no marketplace.",
    ]
    assert "git clone" in remedy


def test_preloading_works_with_the_agents_that_stacks_name(catalog_file, tmp_path):
    catalog = get(catalog_file, preload=write(tmp_path / "p.json", {REACT: ["developer", "reviewer"], "odd": 3}))
    preloaded = [agent for agent in catalog.agents if catalog.load_state(REACT, agent) == "preloaded"]
    assert preloaded == ["reviewer", "web-developer"]
    assert "odd (it is not a list of flavors)" in catalog.warnings[0]


def test_a_misspelt_flavor_is_not_lazy_in_silence(catalog_file, tmp_path):
    catalog = get(catalog_file, preload=write(tmp_path / "p.json", {REACT: ["Developer", "researcher"]}))
    assert catalog.warnings == ["The preload mapping names flavors that no agent has: Developer."]


def test_a_roster_replaces_the_agents_that_stacks_name(catalog_file, tmp_path):
    roster = {"pm": {"flavor": "planning"}, "api-pm": {"flavor": "planning"}, "odd": []}
    catalog = get(catalog_file, write(tmp_path / "agents.json", roster))
    assert list(catalog.agents.values()) == [Agent("pm", "planning", "meta", True), Agent("api-pm", "planning", "api")]
    assert catalog.warnings == ["Broken agents were passed over: odd (it is not an object)."]


@pytest.mark.parametrize("flag", ["agents", "preload"])
def test_the_wrong_file_for_a_flag_is_refused(catalog_file, flag):
    with pytest.raises(MeerkatError, match=f"Give --{flag} a file like"):
        get(catalog_file, **{flag: catalog_file})


def test_the_real_catalog_reads_whole(real):
    catalog = get(real / "catalog.json", real / "agents-later.json", real / "preload-defaults.json")
    sizes = map(len, (catalog.skills, catalog.categories, catalog.stacks, catalog.agents, catalog.preload))
    assert (list(sizes), catalog.warnings) == ([222, 89, 17, 18, 140], [])
    states = [catalog.load_state(REACT, agent) for agent in ("web-developer", "reviewer", "api-developer")]
    assert states == ["preloaded", "preloaded", "lazy"]


def test_a_real_checkout_in_the_cache_agrees_with_the_real_catalog(real, home):
    (home / CACHE).mkdir(parents=True)
    (home / CACHE / "official").symlink_to(real / "marketplace")
    whole, skills = get(real / "catalog.json").skills, get().skills
    assert len(skills) == 8
    assert all((skill.slug, skill.name) == (whole[key].slug, whole[key].name) for key, skill in skills.items())
