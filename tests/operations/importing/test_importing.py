"""Checking a file and writing it to a board: in this process on the strict stand-in, then as the real command."""

import os
from itertools import count

import anyio
import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.loader import Flags, load_config
from supervisor.operations.importing.applying import import_rows
from supervisor.operations.importing.formats import read_cards
from supervisor.operations.importing.progress import Progress
from supervisor.operations.importing.rows import BadFile
from tests.support.relay import Relay
from tests.support.repositories import git

PLAN = "- [ ] Docs\n  after: api, Schema\n- [ ] API\n  id: api\n  after: schema\n- [ ] Schema\n"


@pytest.fixture
def load(taskd, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)

    def load(text, *, dry_run=False, url=taskd.url, forced=None, path="", in_order=False, **defaults):
        config = load_config(Flags(), {**os.environ, "TASKD_URL": url, "TASKD_NO_AUTOSTART": "1", "TASKD_PORT": "0"})
        values = {name: [value] for name, value in defaults.items()}
        options = {"dry_run": dry_run, "on_registered": lambda project: None, "progress": Progress()}
        reading = read_cards(text, forced=forced, path=path)
        return anyio.run(lambda: import_rows(config, reading, values, tmp_path, in_order=in_order, **options))

    return load


def board(taskd):
    tasks = taskd.db.tasks
    return [
        (
            task["title"],
            task["status"],
            [tasks[edge["source"]]["title"] for edge in taskd.db.edges("blocks", target=id)],
        )
        for id, task in tasks.items()
    ]


QUEUED = [("Docs", "todo", ["API", "Schema"]), ("API", "todo", ["Schema"]), ("Schema", "todo", [])]


def test_cards_follow_the_file_and_are_linked_in_any_order(load, taskd):
    load(PLAN)
    load("- [ ] Release\n  after: plai-0001, Old\n- [x] Old")

    assert board(taskd) == [*QUEUED, ("Release", "todo", ["Docs"])]


@pytest.mark.parametrize(("ids", "after"), [(("1", "2"), "1.0"), (("1.0", ""), "1"), (("1.0", "1"), "1.0")])
def test_an_id_is_found_however_a_data_frame_wrote_the_number(load, taskd, ids, after):
    load(f"id,title,after\n{ids[0]},A,\n{ids[1]},B,\n,C,{after}\n")

    assert board(taskd)[-1] == ("C", "todo", ["A"])


def test_a_card_carries_its_fields_and_the_defaults_that_fit_it(load):
    text = "title,body,kind,criteria,verify,run,accept\nA,b,,neat,make,,AUTO\nB,,pi,,,,\nC,,,,,ls,\n"

    a, b, c = (each.card for each in load(text, kind="codex", model="big", priority="high", verify="true"))

    assert (a.description, a.criteria, a.verify, a.acceptance_mode) == ("b", ("neat",), ("make",), "auto")
    assert [(card.kind, card.model, card.script) for card in (a, b, c)] == [
        ("codex", "big", None),
        ("pi", None, None),
        (None, None, "ls"),
    ]
    assert (c.priority, c.verify, c.acceptance_mode) == ("high", ("true",), "human")


def test_every_bad_row_is_named_and_nothing_is_written(load, taskd, repo, home):
    rows = {
        "Good,,,,": None,
        ",,,,high": "needs a title",
        "A,,,,soon": "priority cannot be 'soon'",
        "B,~nobody-at-all/x,,,": "is not a folder",
        "C,,nobody,,": "No worker role",
        "D,,,PLAI-0404,": "after names 'PLAI-0404'",
        "E,,,F,": "cycle",
        "F,,,E,": "cycle",
        "G,shop,,C,": "of project plain",
        "good ,,,Good,": "fits lines 2 and 11",
        "H,,,A,": None,
        "H,,,a,": "same as on line 12",
    }

    with pytest.raises(BadFile) as refusal:
        load("\n".join(["title,dir,role,after,priority", *rows]))

    found = {problem.line: problem.message for problem in refusal.value.problems}
    expected = {line: words for line, words in enumerate(rows.values(), 2) if words}
    assert {line: words for line, words in expected.items() if words in found.get(line, "")} == expected
    assert found.keys() == expected.keys()
    assert (taskd.db.projects, list(home.rglob("projects.json"))) == ({}, [])


def test_two_new_folders_of_one_name_become_the_two_projects_that_a_dry_run_shows(load, taskd, tmp_path):
    for parent in "ab":
        (tmp_path / parent / "api").mkdir(parents=True)
    text = "title,dir\nA,a/api\nA,b/api\nB,a/api/../api"

    shown = [each.project.board_id for each in load(text, dry_run=True)]
    assert taskd.db.projects == {}

    assert shown == [each.card.project for each in load(text)] == ["api", "api-2", "api"]


def test_a_second_import_leaves_cards_as_they_have_become(load, taskd):
    load(PLAN)
    for task, status in zip(taskd.db.tasks.values(), ("backlog", "canceled", "done"), strict=True):
        taskd.db.change(task, status=status, title="Renamed")
    before = board(taskd)

    again = load(PLAN)

    assert board(taskd) == before
    assert not any(each.is_new or each.is_edited for each in again)


def test_an_edited_file_adds_only_its_new_rows(load, taskd):
    load("title,body\nTests,api\nDocs,old")

    again = load("title,body\nTests,web\nDOCS,new\nTests,api")

    assert [(each.card.identifier, each.is_new, each.is_edited) for each in again] == [
        ("PLAI-0003", True, False),
        ("PLAI-0002", False, True),
        ("PLAI-0001", False, False),
    ]
    assert taskd.task("PLAI-0002")["description"] == "old"


def test_an_issue_is_known_by_its_number(load):
    load('[{"number": 1, "title": "Crash"}]')

    again = load('[{"number": 2, "title": "Crash"}, {"number": 1, "title": "Crash at start"}]')

    assert [each.is_new for each in again] == [True, False]


@pytest.mark.parametrize("write", range(9))
def test_an_import_that_is_cut_short_after_any_write_is_completed_by_the_next(load, taskd, write):
    relay, writes = Relay(taskd.url), count()
    relay.stops_at = lambda moment, _: moment == "after" and next(writes) == write
    try:
        with pytest.raises(MeerkatError, match="broke"):
            load(PLAN, url=relay.url)
        assert all(card in QUEUED for card in board(taskd) if card[1] == "todo")
        load(PLAN, url=relay.url)
    finally:
        relay.end()

    assert board(taskd) == QUEUED
    assert taskd.errors == []


def test_a_chain_that_taskpanel_would_refuse_is_refused_first(load, taskd):
    load("\n".join(["title,after", "c0,", *(f"c{n},c{n - 1}" for n in range(1, 8))]))

    with pytest.raises(BadFile, match=r"line 3: .* at most 8 links"):
        load("title,after\nA,PLAI-0008\nB,A")

    assert len(board(taskd)) == 8


def test_a_plan_is_tried_imported_run_and_not_imported_twice(meerkat, repo, tmp_path):
    plan = tmp_path / "plan.md"
    plan.write_text("dir: shop\n\n- [ ] Second\n  run: cp a b\n  after: First\n- [ ] First\n  run: echo 1 > a\n")

    assert "run       cp a b" in meerkat("import", plan, "--dry-run").stdout
    assert not meerkat.root.exists()
    assert meerkat("import", plan, "--verify", "test -f a").stdout == "SHOP-0001  Second\nSHOP-0002  First\n"
    meerkat.run_until_idle()
    again = meerkat.json("import", "-", "--verify", "test -f a", stdin=plan.read_text())

    assert [(card["outcome"], card["status"]) for card in again["cards"]] == [("unchanged", "in_review")] * 2


def test_a_refusal_gives_its_lines_as_json(meerkat, folder):
    refusal = meerkat.json("import", "-", stdin="title,kind\nA,hal", cwd=folder, expect=1)

    assert [problem["line"] for problem in refusal["error"]["details"]["problems"]] == [2]
    assert "limit of 4096 KiB" in meerkat("import", "-", stdin="x" * (4 * 2**20 + 1), expect=1).stderr


def test_a_dry_run_shows_the_commands_of_a_project_that_it_would_register(meerkat, repo):
    (repo / "Makefile").write_text("test:\n\ttrue\n")
    git(repo, "add", "Makefile")
    git(repo, "commit", "--message", "Add a check")

    assert "verify  make test" in meerkat("import", "-", "--dry-run", cwd=repo, stdin="- [ ] Card").stderr


def test_in_order_links_each_open_card_to_the_one_before(load, taskd):
    text = "- [ ] A\n- [x] B\n- [ ] C\n- [ ] D\n  after: C"
    load(text, in_order=True)

    assert board(taskd) == [("A", "todo", []), ("C", "todo", ["A"]), ("D", "todo", ["C"])]
    assert not any(each.is_new or each.is_edited for each in load(text))
    with pytest.raises(BadFile, match=r"cycle: .* leave out --in-order"):
        load(PLAN, in_order=True)


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("# Tasks: Ferry\n- [ ] T001 [P] Hull\n- [ ] T002 [P] Mast\n", "- [ ] T003 Sail\n"),
        ("- [ ] 1. Boat\n  - [ ] 1.1 Hull\n    - _Requirements: 1_\n  - [ ] 1.2 Mast\n", "  - [ ] 1.3 Sail\n"),
        ("# TODO\n## Done\n- Keel\n## Next\n- Hull\n- Mast\n", "- Sail\n"),
    ],
)
def test_an_item_that_was_imported_as_plain_markdown_is_not_added_again(load, text, more):
    load(text, forced="markdown")

    assert [each.is_new for each in load(text + more, path="ferry/tasks.md")] == [False, False, True]


def test_two_features_may_share_a_title(load):
    text = "# Tasks: Ferry\n- [ ] T001 Set up\n"

    assert [load(text, path=f"specs/{name}/tasks.md")[0].is_new for name in "aba"] == [True, True, False]


def test_a_cycle_in_another_tools_plan_is_named_by_its_ids(load):
    with pytest.raises(BadFile, match=r"cycle: F-\d after F-\d after F-\d"):
        load("Summary,Issue key,Outward issue link (Blocks)\nA,F-1,F-2\nB,F-2,F-1\n")


def test_a_folder_of_tasks_gives_cards_that_name_their_files(meerkat, repo):
    (tasks := repo / "backlog" / "tasks").mkdir(parents=True)
    for number, status in ((10, "To Do"), (9, "To Do"), (8, "Done")):
        (tasks / f"task-{number}.md").write_text(f"---\nid: task-{number}\ntitle: N{number}\nstatus: {status}\n---\n")

    seen = meerkat.json("import", "tasks", "--dry-run", "--in-order", cwd=tasks.parent)

    assert [(card["title"], card["after"]) for card in seen["cards"]] == [("N9", []), ("N10", ["N9"])]
    assert seen["cards"][0]["body"].endswith(": backlog/tasks/task-9.md")
    assert [each["id"] for each in seen["left_out"]] == ["task-8"]
