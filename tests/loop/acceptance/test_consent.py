"""Work that turns up on the merge branch closes its card only if it cannot be the doing of the card's own run."""

import pytest

from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually

COMMIT = "touch new && git add . && git commit -qm New"


def merge_into(repo):
    return f'git -C {repo} merge -q "$(git rev-parse HEAD)"'


def filed_approvals(meerkat):
    return [card for card in meerkat.api("GET", "/tasks")["tasks"] if card.get("review_of_id")]


def kept(repo):
    return git(repo, "for-each-ref", "--format=%(objectname)", "refs/meerkat/kept").split()


@pytest.mark.parametrize("mode", ["human", "auto", "off"])
def test_an_agent_that_merges_its_own_branch_does_not_close_its_card(meerkat, stub, repo, mode):
    alerts = meerkat.collect_alerts()
    card = meerkat.add(repo, "Write", "--body", f"RUN: {COMMIT} && {merge_into(repo)}", "--accept", mode)

    meerkat.run_until_idle()
    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], shown["needs_user"], shown["wait"]["code"]) == ("in_review", True, "warning")
    assert filed_approvals(meerkat) == []
    assert alerts().count('"key": "target_moved:') == 1
    meerkat("accept", card)
    assert meerkat.status_of(card) == "done"


def test_once_the_user_has_undone_the_agents_merge_only_they_can_land_it(meerkat, stub, repo):
    card = meerkat.add(repo, "Write", "--body", f"RUN: {COMMIT} && {merge_into(repo)}", "--accept", "auto")
    meerkat.run_until_idle()
    git(repo, "reset", "--hard", "HEAD^")

    meerkat.run_until_idle()

    assert (meerkat.show(card)["review"], (repo / "new").exists()) == ("approved", False)
    git(repo, "merge", f"lane/{card}")
    meerkat.run_until_idle()
    assert meerkat.status_of(card) == "done"


@pytest.mark.parametrize("who", ["reviewer", "check", "a part"])
def test_nor_does_any_other_run_of_the_card(meerkat, stub, repo, who):
    alerts = meerkat.collect_alerts()
    options = {
        "reviewer": ["--body", f"RUN: {COMMIT}\nR> RUN: {merge_into(repo)}\nR> SAY: VERDICT: APPROVE"],
        "check": ["--body", f"RUN: {COMMIT}", "--verify", merge_into(repo)],
        "a part": ["--body", f"RUN: {COMMIT} && {merge_into(repo)} && touch more"],
    }
    card = meerkat.add(repo, "Write", *options[who], "--accept", "auto")

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), meerkat.show(card)["wait"]["code"]) == ("in_review", "warning")
    assert "nobody has accepted it" in alerts()


def test_rework_after_an_agents_merge_still_shows_and_lands_the_work_of_both_rounds(meerkat, stub, repo):
    before = git(repo, "rev-parse", "main")
    card = meerkat.add(repo, "Write", "--body", f"RUN: {COMMIT} && {merge_into(repo)}\n2> RUN: echo 2 > more")
    meerkat.run_until_idle()
    meerkat("reject", card, "--why", "Add more.")
    meerkat.run_until_idle()

    assert [warning["code"] for warning in meerkat.show(card)["warnings"]] == ["target_moved"]
    assert meerkat("report").stdout.count("nobody has accepted") == 1
    git(repo, "reset", "--hard", before)
    meerkat("accept", card)
    assert git(repo, "ls-tree", "--name-only", "main").split() == ["README.md", "more", "new"]


def test_a_card_that_the_user_has_just_merged_cannot_be_rejected(meerkat, repo):
    card = meerkat.add(repo, "Write", "--run", "touch new")
    meerkat.run_until_idle()
    git(repo, "merge", f"lane/{card}")

    assert "Undo that merge" in meerkat("reject", card, "--why", "No.", expect=1).stderr

    git(repo, "reset", "--hard", "HEAD^")
    meerkat("reject", card, "--why", "No.")


def test_a_stacked_cards_merge_does_not_close_the_card_before_it(meerkat, repo):
    first = meerkat.add(repo, "First", "--run", "touch first")
    second = meerkat.add(repo, "Second", "--run", f"{COMMIT} && {merge_into(repo)}", "--after", first)

    meerkat.run_until_idle()
    meerkat.run_until_idle()

    assert [meerkat.show(card)["wait"]["code"] for card in (first, second)] == ["warning"] * 2
    assert meerkat("accept", first, second).stdout.count("is done") == 2


def test_a_merge_by_a_run_that_then_fails_is_reported_and_outlasts_a_retry(meerkat, repo):
    alerts = meerkat.collect_alerts()
    script = f"test -f new && touch more && exit; {COMMIT} && {merge_into(repo)}; exit 1"
    card = meerkat.add(repo, "Write", "--run", script, "--accept", "off")
    meerkat.run_until_idle()
    assert (meerkat.status_of(card), "nobody has accepted it" in alerts()) == ("blocked", True)

    meerkat("retry", card)
    meerkat.run_until_idle()

    assert (meerkat.show(card)["wait"]["code"], (repo / "more").exists()) == ("warning", False)


@pytest.mark.parametrize(("form", "status"), [("--body", "blocked"), ("--run", "in_review")])
def test_a_run_that_commits_on_main_and_not_on_its_branch_is_reported(meerkat, stub, repo, form, status):
    alerts = meerkat.collect_alerts()
    command = f"cd {repo} && {COMMIT}"
    card = meerkat.add(repo, "Write", form, command if form == "--run" else f"RUN: {command}", "--accept", "auto")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == status
    assert f"The branch gained: {git(repo, 'rev-parse', 'main')[:10]} New" in alerts()


def test_another_cards_landing_is_no_cause_for_alarm(meerkat, repo):
    alerts = meerkat.collect_alerts()
    quiet = meerkat.add(repo, "Look", "--run", f"until test -f {repo}/new; do sleep 0.05; done", "--accept", "off")
    meerkat.start()
    eventually(lambda: meerkat.runs(quiet))

    meerkat.add(repo, "Write", "--run", "touch new", "--accept", "off")

    meerkat.reaches(quiet, "done")
    assert "moved" not in alerts()


@pytest.mark.parametrize(("mode", "status"), [("human", "in_review"), ("off", "done")])
def test_nor_is_another_card_that_lands_the_same_changes_a_merge(meerkat, repo, mode, status):
    alerts = meerkat.collect_alerts()
    script = f"until test -f {repo}/new; do sleep 0.05; done; touch new"
    twin = meerkat.add(repo, "Twin", "--run", script, "--accept", mode)
    meerkat.add(repo, "Write", "--run", "touch new", "--accept", "off")

    meerkat.run_until_idle()

    assert (meerkat.status_of(twin), "nobody has accepted" in alerts()) == (status, False)


@pytest.mark.parametrize("script", ["true", "touch new"])
def test_a_branch_that_is_merely_reset_to_main_was_not_merged(meerkat, repo, script):
    card = meerkat.add(repo, "Write", "--run", script)
    meerkat.run_until_idle()
    commit_files(repo, {"other": "x"})
    git(repo / ".worktrees" / card, "reset", "--hard", "main")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"


def test_a_branch_that_the_user_mends_and_merges_closes_its_card(meerkat, repo):
    card = meerkat.add(repo, "Write", "--run", "echo one > new")
    meerkat.run_until_idle()
    (repo / ".worktrees" / card / "new").write_text("two\n")
    git(repo / ".worktrees" / card, "commit", "-qa", "--amend", "-m", "Say two")
    git(repo, "merge", f"lane/{card}")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "done"
    assert "+two" in meerkat("diff", card).stdout


@pytest.mark.parametrize("how", ["by hand", "by its mode"])
def test_work_that_leaves_main_again_is_kept_and_can_be_accepted(meerkat, repo, how):
    alerts = meerkat.collect_alerts()
    card = meerkat.add(repo, "Write", "--run", "touch new", "--accept", "human" if how == "by hand" else "off")
    meerkat.run_until_idle()
    if how == "by hand":
        git(repo, "merge", f"lane/{card}")
        meerkat.run_until_idle()
    tip = git(repo, "rev-parse", "main")
    assert (meerkat.status_of(card), git(repo, "branch", "--list", "lane/*")) == ("done", "")

    git(repo, "reset", "--hard", "HEAD^")

    assert kept(repo) == [tip]
    assert meerkat.show(card)["wait"]["remedy"] == f"meerkat accept {card}"
    meerkat.run_until_idle()
    assert "no longer in main" in alerts()
    assert "no longer in main" in meerkat("report").stdout
    assert not (repo / "new").exists()
    meerkat("accept", card)
    assert ((repo / "new").exists(), meerkat.show(card)["wait"]) == (True, None)


def test_work_that_has_left_main_and_now_conflicts_can_be_retried(meerkat, repo):
    card = meerkat.add(repo, "Write", "--run", "echo card >> README.md", "--accept", "off")
    meerkat.run_until_idle()
    git(repo, "reset", "--hard", "HEAD^")
    commit_files(repo, {"README.md": "mine\n"})

    assert f"meerkat retry {card}" in meerkat("accept", card, expect=1).stdout

    meerkat("retry", card)
    meerkat.run_until_idle()
    assert (repo / "README.md").read_text() == "mine\ncard\n"


def test_a_new_merge_branch_is_not_expected_to_have_earlier_work(meerkat, repo):
    git(repo, "branch", "other")
    card = meerkat.add(repo, "Write", "--run", "touch new", "--accept", "off")
    meerkat.run_until_idle()

    meerkat("project", "set", "shop", "--merge-ref", "other")

    assert meerkat.show(card)["wait"] is None


def test_after_the_retention_only_the_ref_of_merged_work_goes(meerkat, repo):
    for name in ("stays", "leaves"):
        card = meerkat.add(repo, "Write", "--run", f"touch {name}", "--accept", "off")
        meerkat.run_until_idle()
    left = git(repo, "rev-parse", "main")
    git(repo, "reset", "--hard", "HEAD^")

    meerkat.configure(RETENTION="0.001")
    meerkat.run_until_idle()

    assert kept(repo) == [left]
    meerkat("accept", card)
    assert (repo / "leaves").exists()
