import pytest

from supervisor.workspace.merging import merge_detection
from supervisor.workspace.merging.merge_detection import is_landed, is_wholly_landed
from tests.support.repositories import commit_files, git

pytestmark = pytest.mark.anyio


def text(**changed):
    return {"text": "".join(f"{changed.get(line, line)}\n" for line in "abcdefgh")}


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
async def test_a_merge_by_the_user_is_seen_even_after_the_lines_changed_again(root, card, squash, how, monkeypatch):
    monkeypatch.setattr(merge_detection, "COMMITS_AT_EACH_END", 3)
    commit_files(root, text())
    _, start, tip = await card("A", text(b="draft"), {**text(b="card"), "new é": "", "image": "\0one"})
    commit_files(root, text(d="user"))
    assert not await is_landed(root, start, tip, "main")
    if how == "squash":
        squash(tip)
    else:
        git(root, *(("merge", "--no-edit", tip) if how == "merge" else ("cherry-pick", f"{start}..{tip}")))
    for number in range(5):
        commit_files(root, text(b=number))
    assert await is_landed(root, start, tip, "main")


@pytest.mark.parametrize("part", [text(b="x", g="x"), text(b="x", f="y"), {"image": "\0two"}, {"empty": "full"}])
async def test_work_that_is_only_partly_there_is_not_landed(root, card, part):
    commit_files(root, {**text(), "image": "\0zero"})
    work = {**text(b="x", f="x"), "image": "\0one", "empty": ""}
    _, start, tip = await card("A", work)
    commit_files(root, work | part)
    assert not await is_landed(root, start, tip, "main")


async def test_a_squash_of_a_whole_stack_lands_its_last_card(root, card, squash):
    _, _, first = await card("A", {"a": "A"})
    _, start, tip = await card("B", {"a": "B"}, after=[first])
    squash(tip)
    assert await is_landed(root, start, tip, "main")


async def test_undoing_part_of_a_predecessor_is_not_landed_until_it_arrives(root, card, squash):
    _, _, first = await card("A", {"a": "", "README.md": "spoilt"})
    _, start, tip = await card("B", {"README.md": "# Sample\n"}, after=[first])
    assert not await is_landed(root, start, tip, "main")
    squash(first)
    assert not await is_landed(root, start, tip, "main")
    git(root, "cherry-pick", tip)
    assert await is_landed(root, start, tip, "main")


async def test_a_long_stack_that_has_not_landed_takes_no_more_asking_than_one_card(root, card, tmp_path):
    _, _, first = await card("First", {"log": "first"})
    _, _, short = await card("A", {"log": "A"}, after=[first])
    _, _, long = await card("B", *({"log": f"B{number}"} for number in range(8)), after=[first])
    commit_files(root, {"other": "work"})
    git(root, "merge", "--no-edit", first)
    asked = []
    for tip in (short, long):
        trace = tmp_path / f"{tip}.trace"
        git(root, "config", "--global", "trace2.normalTarget", str(trace))
        assert not await is_wholly_landed(root, tip, "main")
        asked.append(trace.read_text().count("cmd_name"))
        git(root, "config", "--global", "--unset", "trace2.normalTarget")
    assert asked[0] == asked[1]


async def test_the_join_of_two_cards_is_landed_once_each_is_merged(root, card):
    tips = [(await card(name, {name: "work"}))[2] for name in "AB"]
    _, join, _ = await card("C", {"C": "work"}, after=tips)
    commit_files(root, {"other": "work"})
    for tip in tips:
        assert not await is_wholly_landed(root, join, "main")
        git(root, "merge", "--no-edit", tip)
    assert await is_wholly_landed(root, join, "main")


async def test_work_that_came_in_with_the_merge_of_something_else_is_landed(root, card):
    _, _, tip = await card("A", {"a": "A"})
    _, _, other = await card("B", {"b": "B"})
    git(root, "merge", "--no-ff", "--no-commit", other)
    commit_files(root, {"a": "A"})
    assert await is_wholly_landed(root, tip, "main")


@pytest.mark.parametrize("shape", ["{}\n", "{} "], ids=["many lines", "one line"])
async def test_a_large_file_is_landed_only_if_its_last_edit_is_there_too(root, card, shape, monkeypatch):
    monkeypatch.setattr(merge_detection, "DIGEST_BYTES_IN_MEMORY", 100)

    def large(last, edit="new"):
        return {"large": "".join(shape.format(each if each % 10 else edit) for each in range(30_000)) + last}

    commit_files(root, large("old", "old"))
    _, start, tip = await card("A", large("card"))
    commit_files(root, large("user"))
    assert not await is_landed(root, start, tip, "main")
    commit_files(root, large("card"))
    assert await is_landed(root, start, tip, "main")
