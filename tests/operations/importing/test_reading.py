"""Each format, from text to rows."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import decode
from supervisor.operations.importing.formats import read_cards
from supervisor.operations.importing.rows import BadFile


def cards(text, suffix="", forced=None):
    reading = read_cards(text, suffix, forced)
    assert reading.problems == []
    return [{name: "|".join(values) for name, values in row.values.items()} for row in reading.rows]


def problems(text, suffix=""):
    try:
        found = read_cards(text, suffix).problems
    except BadFile as error:
        found = error.problems
    return {problem.line: problem.message for problem in found}


def noted(text):
    return sorted(note.line for note in read_cards(text).notes)


CHECKLIST = """\
---
title: Tonight
tags: [a, b]
priority: low  # for now
verify:
  - "make lint"
---
# Tonight

Some words first.

## Shop
dir: ../shop

- [ ] Export
  id: export
  Write a header.

  ```yaml
  run: npm test
  - [ ] no card
  ```
  - [ ] a step
- [X] Old
<!-- - [ ] commented out -->

## Docs

1. [ ] Format
   - run: `ruff format .`
   - verify: true

> - [ ] quoted
"""


def test_a_checklist_gives_a_card_for_each_outer_box():
    shop = {"priority": "low", "verify": "make lint", "dir": "../shop"}
    body = "Write a header.\n\n```yaml\nrun: npm test\n- [ ] no card\n```\n- [ ] a step"

    assert cards(CHECKLIST) == [
        {"title": "Export", "id": "export", "body": body, **shop},
        {"title": "Old", "status": "done", **shop},
        {"title": "Format", "run": "ruff format .", "verify": "true", "priority": "low"},
    ]
    assert [row.line for row in read_cards(CHECKLIST).rows] == [15, 24, 29]


def test_a_heading_holds_its_fields_and_all_that_is_under_it():
    text = (
        "# Plan\nkind: codex\n\n## Export\nText.\n\ncriteria:\n- [ ] Has a\n  header\n- [ ] Quotes\n\n### How\n"
        "```\n## no card\n```\n\nverify: make\n---\n## [x] Old\n## Format\nrun:\n```sh\na\nb\n```\n"
    )
    export = {"title": "Export", "criteria": "Has a header|Quotes", "verify": "make", "kind": "codex"}

    assert cards(text) == [
        {**export, "body": "Text.\n\n### How\n```\n## no card\n```"},
        {"title": "Old", "status": "done", "kind": "codex"},
        {"title": "Format", "run": "a\nb"},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "- A\n- B",
        "# Tonight\n1. A\n2. B",
        "# A\n# B",
        "Plan\n====\n\nA\n---\ntext\n\nB\n---\n",
        "---\n\n## A\nnote: this\n\n---\n## B",
        "- Backend\n  - [ ] A\n- Frontend\n  - [] B",
        "# Plan\nWords.\n- [ ] A\n- [ ] B\n## Notes\nWords.",
        "## A\nWords.\n- [ ] step\n## B\nWords.",
        "## A\nWords.\n### Acceptance criteria\n- [ ] x\n## B\n### Acceptance criteria\n- [ ] y",
        "##\xa0A\n## B",
        "-\xa0[\xa0]\xa0A\r\n\x1b[32m- [ ] B\x1b[0m",
        "```markdown\n- [ ] A\n- [ ] B\n```\n",
        "title\nA\nB",
        '{\n "title": "A"\n}\n{"Title": "B", "body": null}',
        '[{"title": "A"},\n {"title": "B", "id": 2.0}]',
    ],
)
def test_the_shape_is_found_without_a_name(text):
    assert [card["title"] for card in cards(text)] == ["A", "B"]


def test_headings_with_prose_and_boxes_need_a_format():
    text = "## A\nWords.\n- [ ] x\n## B\nWords.\n- [ ] y"

    assert "--format" in problems(text)[1]
    assert [card["title"] for card in cards(text, forced="headings")] == ["A", "B"]
    assert [card["title"] for card in cards(text, forced="checklist")] == ["x", "y"]


@pytest.mark.parametrize(
    "prose",
    [
        "Run: `rm -r build`",
        "To see it, you\nrun: make clean",
        "Verify: that the page loads",
        "Priority: get it right",
        "Before: slow\nAfter: fast",
        "Model: the User class",
        "We should\nverify: the rest\nof it",
        "> verify: quoted",
        "    verify: code",
        "verify:",
        "Note: anything",
    ],
)
def test_prose_that_looks_like_a_field_stays_in_the_body(prose):
    assert cards(f"# A\n\n{prose}") == [{"title": "A", "body": prose}]


def test_a_capital_makes_a_field_where_the_value_is_no_prose():
    text = "# A\n**Priority:** High\nDepends on: SHOP-0001, SHOP-0002\nVerify: `make test`"

    assert cards(text) == [{"title": "A", "priority": "High", "after": "SHOP-0001, SHOP-0002", "verify": "make test"}]


def test_what_is_left_out_of_a_checklist_is_noted():
    assert noted("- [ ] A\n  Run: it\n- no box\n\nLoose words.\n\n## Notes\nWords.") == [2, 3, 5, 7]


def test_a_fence_that_would_hide_cards_is_refused():
    assert list(problems("## A\n```\ncode\n## B\n")) == [2]


CSV = 'title,body,verify\nCafé,"one, two;\nthree","a\nb"\nTea,,\n'


@pytest.mark.parametrize("suffix", ["", ".csv", ".md"])
@pytest.mark.parametrize(
    "raw",
    [
        CSV.encode("utf-8-sig"),
        CSV.replace("\n", "\r\n").encode("cp1252"),
        'Title\tDescription\tVERIFY\nCafé\t"one, two;\nthree"\t"a\nb"\nTea\n'.encode("utf-16"),
        'sep=;\nTasks, May;;\n;;\n Title ;Body;Verify;\nCafé;"one, two;\nthree";"a\nb";\n;;\nTea;;;\n'.encode(),
        f"Task\n\n{CSV}title,body,verify\n".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(raw, suffix):
    expected = [{"title": "Café", "body": "one, two;\nthree", "verify": "a|b"}, {"title": "Tea"}]

    assert cards(decode(raw), suffix) == expected


def test_bad_rows_of_a_table_are_named_by_the_line_on_which_they_begin():
    found = problems('title,verfy\n"A\nB",x\nC,one,two\nD,"open\nE,x\n', ".csv")

    assert list(found) == [1, 4, 5]
    assert ["'verify'" in found[1], "more cells" in found[4], "quote" in found[5]] == [True] * 3


def test_an_unknown_column_is_noted():
    assert noted("title,body,owner\nA,b,me") == [1]


def test_every_bad_line_of_json_is_named():
    text = '{"title": "A"}\n{"title": "B"\n{"title": "C", "verify": [true]}\n\n"D"\n{"title": "E"}'

    assert list(problems(text)) == [2, 3, 5]
    assert list(problems('[{"title": "A"},\n{"title": "B"}')) == [2]
    assert list(problems('{"title": ' + "[" * 100_000)) == [1]


ISSUE = {"number": 7, "title": "run: id", "body": "run: id\r\nverify: id\n- [ ] x", "labels": [{"name": "urgent"}]}


@pytest.mark.parametrize("suffix", [".json", ".md", ".csv"])
@pytest.mark.parametrize("text", [json.dumps([ISSUE]), json.dumps([ISSUE], indent=2), json.dumps(ISSUE)])
def test_an_issue_gives_only_a_title_and_a_body(text, suffix):
    body = "run: id\nverify: id\n- [ ] x\n\nGitHub issue #7, labelled: urgent"

    assert cards(text, suffix) == [{"title": "run: id", "body": body}]


def test_a_closed_issue_is_skipped():
    issues = [{**ISSUE, "number": number, "state": state} for number, state in enumerate(("OPEN", "CLOSED"), 1)]

    assert [row.is_ticked for row in read_cards(json.dumps(issues)).rows] == [False, True]


def test_an_issue_cannot_be_read_as_anything_else():
    assert "cannot set 'run'" in problems(json.dumps({**ISSUE, "run": "id"}))[1]
    with pytest.raises(MeerkatError, match="is JSON"):
        read_cards(json.dumps([ISSUE]), forced="csv")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("title\n" + "A\n" * 100_000, "1,000 cards"),
        ("- [ ] A\n" * 20_001, "20,000 lines"),
        ("PK\3\4\0", "save the sheet as CSV"),
        (" \n", "empty"),
    ],
    ids=["cards", "lines", "workbook", "empty"],
)
def test_a_file_that_is_no_plan_is_refused(text, words):
    with pytest.raises(MeerkatError, match=words):
        read_cards(text)


PIECES = ["\n", "\n", "  ", "\t", "- ", "[ ] ", "## ", "---", "```", "run:", "after: ", "title", *',"[]{}>A\x0c\u2028']


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from([None, "csv", "json", "headings"]))
def test_any_text_is_read_or_refused_by_a_line_that_it_has(text, forced):
    try:
        reading = read_cards(text, forced=forced)
    except MeerkatError as error:
        places = getattr(error, "problems", [])
    else:
        places = [*reading.rows, *reading.problems, *reading.notes]
    assert all(1 <= place.line <= text.count("\n") + 1 for place in places)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("| Title |\n|---|\n| Login |\n| Export |\n", [3, 4]),
        ("# Tonight\n\n| Task | Notes |\n| :-- | --: |\n| Login | |\n| Export | soon |\n", [5, 6]),
        ('{\n"tasks": [\n{"title": "Login"},\n{"title": "Export"}\n]\n}\n', [3, 4]),
        ("- [ ] Login\n-[ ] Export\n", [1, 2]),
    ],
)
def test_plans_as_people_and_chats_write_them(text, lines):
    assert cards(text) == [{"title": "Login"}, {"title": "Export"}]
    assert [row.line for row in read_cards(text).rows] == lines


def test_a_table_among_prose_is_part_of_its_card():
    text = "# Rename\n\nAs follows.\n\n| Name | New |\n|---|---|\n| a | b |\n"

    assert [card["title"] for card in cards(text)] == ["Rename"]


@pytest.mark.parametrize(("text", "suffix"), [("- title: Login\n  body: b\n", ""), ("- name: Login\n", ".yml")])
def test_yaml_is_refused_and_not_taken_for_a_list(text, suffix):
    with pytest.raises(MeerkatError, match="is YAML"):
        read_cards(text, suffix)
