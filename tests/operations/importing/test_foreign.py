"""Other tools' plans, from text to rows."""

import json

import pytest

from supervisor.operations.importing.foreign.adapters import read_folder
from supervisor.operations.importing.foreign.task_list import NUMBER, stated_dependencies
from supervisor.operations.importing.formats import read_cards
from supervisor.operations.importing.rows import BadFile


def links(reading):
    """Each card's title, followed by those that it comes after."""
    assert reading.problems == []
    titles = {row.text("id"): row.text("title") for row in reading.rows}
    return ["<".join([row.text("title"), *map(titles.get, row.values.get("after", ()))]) for row in reading.rows]


def bead(key, kind="task", status="open", priority=0, **others):
    edges = [{"depends_on_id": other, "type": name.replace("_", "-")} for name, other in others.items()]
    fields = {"issue_type": kind, "status": status, "priority": priority, "dependencies": edges, "run": "id"}
    return json.dumps({"id": key, "title": key.upper(), **fields}) + "\n"


def task(number, after="", status="To Do"):
    front = f"id: task-{number}\ntitle: N{number}\nstatus: {status}\nassignee: @me\ndependencies: [{after}]\nverify: id"
    return (
        f"---\n{front}\n---\n## Description\nWords.\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It\n  fits\n"
    )


SPEC_KIT = """# Tasks: Ferry
## Phase 1
- [ ] T001 A
  verify: id
- [x] T002 B
- [ ] T003 [P] C
- [ ] T004 [P] D
## Phase 2
- [ ] T005 [P] E
```
- [ ] T006 An example
```
"""
KIRO = "- [ ] 1. A\n- [-] 1.1 B\n  - _Requirements: 1_\n  - verify: id\n- [ ] 2. C\n  - [ ]* 2.1 Test\n"
TASKS = [
    {"id": 1, "title": "A", "testStrategy": "", "priority": "whenever", "verify": "id"},
    {"id": 2, "title": "B", "dependencies": [1, 3]},
    {"id": 3, "title": "C", "status": "deferred"},
]
STORIES = [
    {"title": title, "priority": place, "passes": title == "C"} for title, place in [("B", 10), ("C", 3), ("A", 2)]
]
TRELLO = {
    "lists": [{"id": "a", "name": "Doing"}, {"id": "b", "name": "Done 🎉"}, {"id": "c", "name": "Old", "closed": True}],
    "cards": [{"id": key, "name": key.upper(), "idList": key} for key in "abc"],
}
JIRA = """Summary,Issue key,Issue Type,Resolution,Project,Inward issue link (Blocks),Inward issue link (Blocks)
A,F-1,Bug,Unresolved,Ferry,,
B,F-2,Bug,,Ferry,F-3,F-1
C,F-3,Bug,Behoben,Ferry,,
D,F-4,Epic,,Ferry,,
"""
LINEAR = "ID,Team,Title,Project,Canceled,Blocked by\nF-1,T,A,Ferry,,\nF-2,T,B,Ferry,,F-1\nF-3,T,C,Ferry,2025-01-01,\n"
BEADS = bead("a") + bead("e", "epic", blocks="a") + bead("b", parent_child="e") + bead("c", blocks="e", related="a")
PLANS = [
    ("spec-kit", SPEC_KIT, ["T001 A", "T003 C<T001 A", "T004 D<T001 A", "T005 E<T003 C<T004 D"], 1),
    ("Kiro", KIRO, ["1.1 B", "2. C"], 2),
    ("Kiro", KIRO + '```json\n{"waves": [{"tasks": ["2"]}, {"tasks": ["1.1"]}]}\n```', ["1.1 B<2. C", "2. C"], 2),
    (
        "OpenSpec",
        "## 1. Boat\nWords.\n- [x] 1.1 A\n- [ ] 1.2 B\n## 2. Pier\n- [ ] 2.1 C\n  Depends on 1.2",
        ["1.2 B", "2.1 C<1.2 B"],
        1,
    ),
    ("Backlog.md", task(1, "task-9"), ["N1"], 0),
    ("TODO.md", "# TODO\n## Now\n- A\n  - a step\n- ~~B~~\n## Done (May)\n- C", ["A"], 2),
    ("TODO.md", "## Bugs\n- [ ] A\n## Completed\n- [ ] B", ["A"], 1),
    ("Task Master", json.dumps({"tasks": TASKS}), ["A", "B<A"], 1),
    ("Task Master", json.dumps({"master": {"tasks": TASKS}, "next": {"tasks": TASKS}}), ["A", "B<A"] * 2, 2),
    ("Ralph", json.dumps({"project": "Ferry", "userStories": STORIES}), ["A", "B<A"], 1),
    ("beads", BEADS, ["A", "B<A", "C<B"], 1),
    ("beads", "".join(bead(f"x{n}", status="closed") for n in range(1001)) + bead("a"), ["A"], 1001),
    ("Jira", JIRA, ["A", "B<A"], 2),
    ("Linear", LINEAR, ["A", "B<A"], 1),
    ("Trello", json.dumps(TRELLO), ["A"], 2),
    ("Trello", "Card Name,List Name,Archived\nA,Doing,false\nB,Done,false\nC,Doing,TRUE\n", ["A"], 2),
]


@pytest.mark.parametrize(("tool", "text", "cards", "left_out"), PLANS, ids=[plan[0] for plan in PLANS])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_plan_gives_its_open_items_and_sets_no_command(tool, text, cards, left_out, newline):
    reading = read_cards(text.replace("\n", newline), path="plans/ferry")

    assert (reading.tool, links(reading), len(reading.left_out)) == (tool, cards, left_out)
    for row in reading.rows:
        assert row.values.keys() <= {"title", "body", "id", "after", "priority", "criteria"}
        assert row.text("body").endswith("plans/ferry")


def test_a_folder_links_its_tasks_and_names_the_other_files():
    files = [("1.md", task(1)), ("2.md", task(2, "TASK-1, task-3")), ("3.md", task(3, status="Done")), ("a.md", "Hi")]

    reading = read_folder(files, "backlog/tasks")

    assert links(reading) == ["N1", "N2<N1"]
    assert reading.rows[1].values["criteria"] == ["It fits"]
    assert reading.rows[1].text("body").endswith("backlog/tasks/2.md")
    assert "a.md is no task" in reading.notes[0].message


def test_an_unknown_priority_and_a_lost_link_are_notes():
    notes = " ".join(note.message for note in read_cards(json.dumps({"tasks": TASKS})).notes)

    assert "'whenever'" in notes
    assert "2 depends on '3', which is deferred" in notes
    assert read_cards(bead("a", priority=1)).rows[0].text("priority") == "high"


@pytest.mark.parametrize(
    "text",
    [
        "# Implementation Plan\n- [ ] 1. A\n  verify: make",
        "## 1. Boat\n- [ ] 1.1 A\n  verify: make",
        "## Phase 1\n- [ ] T001 A\n  verify: make",
        "# Implementation Plan\n- [ ] 1. A\n  Verify: `make`",
        "## Features\nVerify: `make`\n- a\n- b\n## Bugs\n- c",
        "---\ndir: .\n---\n# Tasks: Boat\n- [ ] T001 [P] A\n  verify: make",
        "# TODO\n## Next\n- [ ] A\n## Done\n- [x] B",
        "# TODO\n## Add a pier\n- of wood\n## Paint it\n- in red",
        '{"tasks": [{"id": 1, "title": "A", "details": "Words."}]}',
        "id,summary,status\n1,A,open",
    ],
)
def test_our_own_formats_are_not_taken_for_another_tools(text):
    assert read_cards(text).rows == read_cards(text, forced={"{": "json", "i": "csv"}.get(text[0], "markdown")).rows


def test_a_format_forces_our_own_reading():
    assert read_cards(SPEC_KIT, forced="checklist").rows[0].text("verify") == "id"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('{"name": "Ferry", "phases": [{"name": "A"}]}', "'name', 'phases'"),
        ("# Ferry\n## Overview\nWords.\n## Risks\nWords.", "'Overview', 'Risks'"),
        ('{"userStories": ["A"]}', "other than objects"),
        ("Issue key,Issue Type\nF-1,Task\nF-2,Bug\n", "no summaries"),
        (task(1).replace("N1", "a: b"), "not valid YAML"),
    ],
)
def test_an_unknown_shape_is_refused_with_what_was_found(text, found):
    with pytest.raises(BadFile, match=found):
        read_cards(text)


@pytest.mark.parametrize("text", [BEADS + '{"id": "z", "tit', JIRA + "E,F-5,Bug,,Ferry,,,,more\n", KIRO + "```\n"])
def test_a_broken_row_is_a_problem(text):
    assert read_cards(text).problems


@pytest.mark.parametrize(
    ("text", "wanted"),
    [(KIRO, True), ("1. A\n2. B", True), ("- A\n- B", False), ("1. A\n2. B\n   after: A", False), (SPEC_KIT, False)],
)
def test_a_numbered_plan_with_no_links_wants_an_order(text, wanted):
    assert read_cards(text).wants_order == wanted


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("depends on T008-T010, T001", r"T\d+", "T008 T009 T010 T001"),
        ("Blocked by 1.2\u20131.4", NUMBER, "1.2 1.3 1.4"),
    ],
)
def test_a_range_of_dependencies_has_its_middle(text, key, expected):
    assert stated_dependencies(text, key) == expected.split()
