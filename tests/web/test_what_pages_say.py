"""The overview's count, and the names in a diff."""

import subprocess

import pytest

from tests.support.repositories import make_repository
from tests.support.waiting import eventually
from tests.web.test_diffs import parse


def test_a_card_that_is_landing_does_not_need_you(meerkat, signed_in, repo, tmp_path):
    shut = tmp_path / "shut"
    check = f"while [ -e {shut} ]; do sleep 0.1; done"
    first, second = (meerkat.add(repo, name, "--run", f"date > {name}", "--verify", check) for name in "ab")
    for card in (first, second):
        meerkat.reaches(card, "in_review")
    eventually(lambda: "2 cards need you" in signed_in.get("/").text)
    meerkat("accept", first)  # so that the second has a new merged result to check
    shut.touch()

    meerkat("accept", second, "--no-wait")

    assert "Nothing needs you" in signed_in.get("/").text
    assert meerkat.status_of(second) == "in_review"
    shut.unlink()
    meerkat.reaches(second, "done")


def test_a_queue_that_cannot_start_is_the_overviews_headline(meerkat, signed_in, repo):
    meerkat("project", "add", repo, "--verify", "false")
    meerkat.add(repo, "Held", "--run", "true")

    eventually(lambda: "<h1>Queued cards cannot start" in signed_in.get("/").text)


def test_a_card_that_only_you_can_accept_needs_you_while_the_workflow_is_on(meerkat, repo):
    for mode in ("human", "auto"):
        meerkat.add(repo, mode, "--run", f"date > {mode}", "--verify", "true", "--accept", mode)
    meerkat.run_until_idle()

    assert {card["title"]: card["needs_user"] for card in meerkat.json("status")["cards"]} == {
        "human": True,
        "auto": False,
    }


@pytest.mark.parametrize("quotes_paths", ["true", "false"])
def test_a_file_has_its_own_name_and_not_the_one_that_git_escaped(tmp_path, quotes_paths):
    repo = make_repository(tmp_path / "shop")

    def git(*arguments):
        argv = ["git", "-c", f"core.quotePath={quotes_paths}", *arguments]
        return subprocess.run(argv, cwd=repo, check=True, capture_output=True, encoding="utf-8").stdout

    (repo / "back\\slash").write_text("same\n" * 9)
    git("add", ".")
    before = git("write-tree").strip()
    (repo / "back\\slash").rename(repo / "a\ttab")
    (repo / 'say "é猫"').write_text("new\n")
    git("add", ".")

    files = parse(git("diff", "--cached", before)).files

    assert [file.path for file in files] == ["back\\slash → a\ttab", 'say "é猫"']
