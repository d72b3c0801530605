"""What a run does outside its worktree, through the real supervisor."""

import subprocess

import pytest

from tests.support.repositories import commit_files, git, make_repository, write_files
from tests.support.waiting import eventually


def warnings(meerkat, card):
    return {each["code"]: each for each in meerkat.show(card)["warnings"] if each["code"] != "note"}


def go_back(warning):
    subprocess.run(warning["text"].partition("The way back: ")[2], shell=True, check=True)


@pytest.mark.parametrize("name", ["shop", "sh:op [1]"])
def test_git_in_an_emptied_worktree_does_not_reach_the_users_edit(meerkat, stub, tmp_path, name):
    repo = make_repository(tmp_path / name, {"web/page": "old"})
    write_files(repo, {"web/page": "uncommitted"})
    (tmp_path / "link").symlink_to(repo)
    card = meerkat.add(tmp_path / "link/web", "Tidy", "--body", "RUN: rm ../.git page; git reset --hard; touch ~/ran")

    meerkat.run_until_idle()

    assert (meerkat.home / "ran").exists()
    assert (repo / "web/page").read_text() == "uncommitted"
    assert meerkat.status_of(card) == "blocked"
    assert "locked" not in git(repo, "worktree", "list")


def test_a_stash_that_a_run_has_popped_does_not_land_and_can_be_had_back(meerkat, stub, repo):
    write_files(repo, {"README.md": "my idea\n"})
    git(repo, "stash")
    meerkat.configure(HOLD_ON_WARNINGS="yes")
    card = meerkat.add(repo, "Write", "--body", "RUN: git stash; git stash pop", "--accept", "off")
    meerkat.run_until_idle()
    assert meerkat.show(card)["wait"]["code"] == "warning"
    git(repo, "gc", "--quiet", "--prune=now")

    go_back(warnings(meerkat, card)["stash_changed"])

    git(repo, "stash", "pop")
    assert (repo / "README.md").read_text() == "my idea\n"


@pytest.mark.parametrize("identity", [True, False])
def test_each_kind_of_damage_is_named_with_its_way_back_and_the_work_is_kept(meerkat, stub, tmp_path, identity):
    repo = make_repository(tmp_path / "sh[o]p", identity=identity)
    alerts, start = meerkat.collect_alerts(), git(repo, "rev-parse", "main")
    theirs = 'cd "$MEERKAT_PROJECT_DIR" && git commit --allow-empty -m Stray && rm README.md'
    own = "touch new && git add new && git commit -m Own && touch more && git config user.name Bot"
    body = f"RUN: {theirs}\nRUN: {own} && git config core.bare true"
    card = meerkat.add(repo, "Write", "--body", body, "--accept", "off")

    meerkat.run_until_idle()

    found = warnings(meerkat, card)
    holds = {code: each["holds"] for code, each in found.items()}
    assert holds == {"git_config_changed": False, "target_moved": True, "files_gone": False}
    assert [alerts().count(words) for words in ("core.bare is now true", "name is now Bot", "See it with")] == [1, 1, 1]
    assert meerkat.status_of(card) == "in_review"
    for warning in found.values():
        go_back(warning)
    assert (git(repo, "rev-parse", "main"), git(repo, "status", "--short")) == (start, "")
    assert "Bot" not in (repo / ".git/config").read_text()
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == ["more", "new"]
    assert "meerkat.invalid" not in git(repo, "log", "--format=%ce", f"lane/{card}")


def test_a_live_worktree_is_locked_and_the_comparison_outlasts_the_supervisor(meerkat, repo, home):
    script = "touch ~/began; until test -f ~/go; do sleep 0.05; done; git tag -d v1; exit 1"
    git(repo, "tag", "v1")
    card = meerkat.add(repo, "Write", "--run", script)
    meerkat.start()
    eventually((home / "began").exists)
    meerkat.kill()

    with pytest.raises(AssertionError, match="Meerkat has a card at work here"):
        git(repo, "worktree", "remove", "--force", f".worktrees/{card}")
    commit_files(repo, {"mine": "the user's own commit"})
    (home / "go").touch()
    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "blocked"
    assert "The tag v1" in warnings(meerkat, card)["refs_changed"]["text"]
    assert list(meerkat.state.outside.iterdir()) == []
    git(repo, "worktree", "remove", f".worktrees/{card}")


def test_a_set_up_is_named_once_and_a_reviewer_on_the_reviewed_card(meerkat, stub, repo):
    alerts = meerkat.collect_alerts()
    meerkat("project", "add", repo, "--setup", "git config core.hooksPath .husky")
    body = f"RUN: touch new\nR> RUN: git -C {repo} commit --allow-empty -m Stray\nR> SAY: VERDICT: APPROVE"
    card = meerkat.add(repo, "Write", "--body", body, "--accept", "auto")

    meerkat.run_until_idle()

    assert alerts().count("core.hookspath is now .husky") == 1
    assert (list(warnings(meerkat, card)), meerkat.status_of(card)) == (["target_moved"], "in_review")


def test_deletions_in_a_plain_folder_are_named_without_alarm(meerkat, folder):
    alerts = meerkat.collect_alerts()
    write_files(folder, {"old/a": "a", "b": "b"})
    card = meerkat.add(folder, "Tidy", "--run", "rm -r old; mv b c")

    meerkat.run_until_idle()

    (warning,) = warnings(meerkat, card).values()
    assert (warning["holds"], "during a run: old/a." in warning["text"], "old/a" in alerts()) == (False, True, False)
