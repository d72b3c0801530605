import subprocess
import time
from dataclasses import replace

import pytest

from loopstate.lifecycle.record import landing_id
from loopstate.store import open_store
from supervisor.loop.jobs.landing_methods.gh_pull_request import pull_request_script
from tests.support.relay import Relay
from tests.support.repositories import commit_files, git, make_repository
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("stub")


def writes(meerkat, repo, name, text="one", *options, then=""):
    return meerkat.add(repo, f"Write {name}", "--body", f"RUN: echo {text} > {name}\n{then}", *options)


def changed(meerkat, card):
    return [
        line.split(" b/")[-1] for line in meerkat("diff", card).stdout.splitlines() if line.startswith("diff --git")
    ]


def is_clean(folder):
    return git(folder, "status", "--porcelain") == ""


def test_a_chain_of_five_finishes_stays_reviewable_alone_and_lands_in_order(meerkat, reviewer, repo):
    cards = [writes(meerkat, repo, "f0")]
    for n in range(1, 5):
        cards.append(writes(meerkat, repo, f"f{n}", "one", "--after", cards[-1], "--verify", f"test -f f{n - 1}"))

    meerkat.run_until_idle()

    assert [meerkat.show(card)["review"] for card in cards] == ["approved"] * 5
    assert git(repo, "rev-parse", f"lane/{cards[1]}^") == meerkat.show(cards[0])["commit"]
    assert changed(meerkat, cards[3]) == ["f3"]
    assert f"lands after {cards[3]}" in meerkat("accept", cards[4]).stdout
    assert not (repo / "f0").exists()

    meerkat("accept", *reversed(cards[:4]))

    assert [meerkat.status_of(card) for card in cards] == ["done"] * 5
    assert git(repo, "log", "--reverse", "--no-merges", "--format=%s").splitlines()[1:] == [
        f"Write f{n}" for n in range(5)
    ]


def test_a_card_no_longer_says_that_it_waits_once_the_one_before_it_is_closed(meerkat, repo):
    meerkat.configure(LAND_BATCH=1)
    first = meerkat.add(repo, "First", "--run", "touch a")
    second = meerkat.add(repo, "Second", "--run", "touch b", "--after", first)
    meerkat.run_until_idle()
    assert f"lands after {first}" in meerkat("accept", second).stdout
    second_id, said = meerkat.task(second)["id"], []

    def look(path):
        """The supervisor waits for this answer, so it cannot yet have decided anything new about the second card."""
        if second_id in path and meerkat.status_of(first) == "done" and not meerkat.show(first)["accepted"]:
            said.append(meerkat.show(second)["waiting"] or "")

    relay = Relay(meerkat.pointer["url"])
    relay.before_request = look
    try:
        accepted = meerkat("accept", first, second, env={"TASKD_URL": relay.url, "TASKD_TOKEN": meerkat.token})
    finally:
        relay.end()

    assert accepted.stdout.count("is done") == 2
    assert said
    assert not any(first in waiting for waiting in said)


def test_two_accepted_cards_that_edit_one_line(meerkat, stub, repo):
    resolve = "2> RUN: git merge main; echo both > README.md; git commit -qam Resolve"
    first, second = writes(meerkat, repo, "README.md", "a"), writes(meerkat, repo, "README.md", "b", then=resolve)
    meerkat.run_until_idle()
    before = meerkat.show(second)
    tip = git(repo, "rev-parse", before["branch"])
    meerkat("accept", first)

    refused = meerkat("accept", second, expect=1)

    assert "conflicts with main in README.md" in refused.stdout
    assert git(repo, "rev-parse", before["branch"]) == tip
    assert is_clean(repo)
    assert is_clean(before["worktree"])
    assert (repo / "README.md").read_text() == "a\n"

    meerkat.run_until_idle()
    assert "conflicts with main in README.md" in stub.calls()[-1]["prompt"]
    assert meerkat.status_of(second) == "in_review"  # what was accepted is not what it is now
    meerkat("accept", second)
    assert (repo / "README.md").read_text() == "both\n"


def test_the_branch_does_not_move_if_a_check_fails_on_the_merged_result(meerkat, repo):
    card = writes(meerkat, repo, "new", "one", "--verify", "test ! -f clash")
    meerkat.run_until_idle()
    main = commit_files(repo, {"clash": ""})

    assert "test ! -f clash" in meerkat("accept", card, expect=1).stdout

    assert git(repo, "rev-parse", "main") == main
    assert meerkat.status_of(card) == "todo"


def test_a_check_that_is_added_after_the_delivery_guards_the_landing(meerkat, repo):
    card = meerkat.add(repo, "Break", "--run", "touch broken")
    meerkat.run_until_idle()
    meerkat("project", "set", "shop", "--verify", "test ! -e broken")

    assert "did not land" in meerkat("accept", card, expect=1).stdout
    assert not (repo / "broken").exists()


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_a_branch_that_the_user_merged_is_seen_as_landed(meerkat, repo, how):
    meerkat.configure(CONTINUE_INTERVAL=1)
    card = writes(meerkat, repo, "new")
    meerkat.start()
    meerkat.reaches(card, "in_review")

    git(repo, "merge", how, "--no-commit", meerkat.show(card)["branch"])
    git(repo, "commit", "-m", "Take it")

    meerkat.reaches(card, "done")
    eventually(lambda: not (repo / ".worktrees" / card).exists())
    assert git(repo, "log", "-1", "--format=%s") == "Take it"


@pytest.mark.parametrize("change", ["squashed", "reworked"])
def test_a_stacked_card_is_brought_up_to_date_with_no_agent(meerkat, stub, reviewer, repo, change):
    first = writes(meerkat, repo, "a", then="2> RUN: echo two > a")
    second = writes(meerkat, repo, "b", "one", "--after", first)
    meerkat.run_until_idle()

    if change == "squashed":
        git(repo, "merge", "--squash", meerkat.show(first)["branch"])
        git(repo, "commit", "-m", "Take it")
    else:
        meerkat("reject", first, "--why", "Say two.")
    meerkat.run_until_idle()

    base = "main" if change == "squashed" else meerkat.show(first)["branch"]
    git(repo, "merge-base", "--is-ancestor", base, meerkat.show(second)["branch"])
    assert changed(meerkat, second) == ["b"]
    assert len(meerkat.runs(second)) == 1
    meerkat("accept", first, second)
    assert (repo / "b").exists()


def test_uncommitted_work_in_the_checkout_is_never_touched(meerkat, repo):
    beside, over = writes(meerkat, repo, "new"), writes(meerkat, repo, "README.md", "theirs")
    meerkat.run_until_idle()
    (repo / "README.md").write_text("mine\n")

    said = meerkat("accept", beside, over).stdout

    assert (meerkat.status_of(beside), meerkat.status_of(over)) == ("done", "in_review")
    assert "README.md" in said
    assert (repo / "README.md").read_text() == "mine\n"
    git(repo, "checkout", "README.md")
    meerkat("accept", over)
    assert (repo / "README.md").read_text() == "theirs\n"


def test_work_lands_on_the_registered_branch_whatever_is_checked_out(meerkat, repo):
    card = writes(meerkat, repo, "new")
    git(repo, "checkout", "-qb", "elsewhere")
    meerkat.run_until_idle()

    meerkat("accept", card)

    assert git(repo, "show", "main:new") == "one"
    assert not (repo / "new").exists()


def test_a_card_in_a_plain_folder_is_closed(meerkat, folder):
    card = meerkat.add(folder, "Touch", "--run", "touch made")
    meerkat.run_until_idle()
    meerkat("accept", card)
    assert meerkat.status_of(card) == "done"


def test_a_project_may_open_a_pull_request_instead(meerkat, repo, home, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    gh = home / "bin/gh"
    gh.write_text(
        f'#!/bin/sh\n[ "$2" = list ] && exit\nprintf "%s\\n" "$@" > {home}/asked\necho https://example.invalid/1\n'
    )
    gh.chmod(0o755)
    title = "It's $(touch hacked)"
    card = meerkat.add(repo, title, "--body", "RUN: touch new")
    meerkat("project", "set", "shop", "--land", "pull-request")
    meerkat.run_until_idle()
    branch, main = meerkat.show(card)["branch"], git(repo, "rev-parse", "main")

    assert "https://example.invalid/1" in meerkat("accept", card).stdout

    assert git(tmp_path / "origin.git", "rev-parse", branch) == git(repo, "rev-parse", branch)
    assert f"--title={title}" in (home / "asked").read_text().splitlines()
    assert (git(repo, "rev-parse", "main"), meerkat.status_of(card)) == (main, "done")


def edits_a_submodule(meerkat, repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repository(tmp_path / "library"), "lib")
    git(repo, "commit", "-m", "Add the library")
    return meerkat.add(repo, "Edit", "--run", "cd lib && echo new > README.md && git commit -qam Edit")


def test_a_commit_inside_a_submodule_can_be_built_on_and_lands(meerkat, repo, tmp_path):
    card = edits_a_submodule(meerkat, repo, tmp_path)
    stacked = meerkat.add(repo, "Use it", "--after", card, "--run", "cp lib/README.md copy")
    meerkat.run_until_idle()

    said = meerkat("accept", card, stacked).stdout

    assert f"on no remote. Push it from {repo / 'lib'}." in said
    assert (repo / "lib/README.md").read_text() == (repo / "copy").read_text() == "new\n"
    assert (git(repo, "status", "--porcelain"), list((repo / ".worktrees").iterdir())) == ("", [])


def test_a_pull_request_waits_until_the_submodule_commit_that_it_pins_is_pushed(meerkat, repo, home, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    (home / "bin/gh").write_text("#!/bin/sh\necho https://example.invalid/1\n")
    (home / "bin/gh").chmod(0o755)
    card = edits_a_submodule(meerkat, repo, tmp_path)
    meerkat("project", "set", "shop", "--land", "pull-request")
    meerkat.run_until_idle()

    assert "not be found on any remote" in meerkat("accept", card).stdout
    assert git(tmp_path / "origin.git", "branch") == ""

    git(repo / "lib", "push", "origin", f"lane/{card}")
    job = meerkat.job(card).record
    subprocess.run(pull_request_script(replace(job, spec=job.spec_about())), shell=True, cwd=repo, check=True)
    assert git(tmp_path / "origin.git", "branch") == f"lane/{card}"


def waits_to_land(meerkat, repo):
    card = writes(meerkat, repo, "README.md", "theirs")
    meerkat.run_until_idle()
    (repo / "README.md").write_text("mine\n")
    assert "waits" in meerkat("accept", card).stdout
    git(repo, "checkout", "README.md")
    return card


@pytest.mark.parametrize("command", [["cancel"], ["reject", "--why", "No."]])
def test_a_card_that_is_taken_back_while_it_waits_does_not_land(meerkat, repo, command):
    card, main = waits_to_land(meerkat, repo), git(repo, "rev-parse", "main")
    meerkat(*command, card)
    with open_store(meerkat.state) as store:
        due = store.queue.job(landing_id(meerkat.task(card)["id"])).not_before
    eventually(lambda: time.time() > due)

    meerkat.run_until_idle()

    assert git(repo, "rev-parse", "main") == main


def test_accepting_again_takes_the_branch_and_the_project_as_they_now_are(meerkat, repo):
    card = waits_to_land(meerkat, repo)
    commit_files(repo / ".worktrees" / card, {"mended": "by hand"})
    git(repo, "branch", "-m", "trunk")
    meerkat("project", "set", "shop", "--merge-ref", "trunk")

    meerkat("accept", card)

    assert git(repo, "show", "trunk:mended") == "by hand"


def test_an_early_acceptance_does_not_bring_back_work_that_was_rejected(meerkat, repo):
    first = writes(meerkat, repo, "secret", then="2> RUN: git reset --hard main && touch harmless")
    second = writes(meerkat, repo, "b", "one", "--after", first)
    meerkat.run_until_idle()
    meerkat("accept", second)
    meerkat("reject", first, "--why", "No secrets.")
    meerkat.run_until_idle()

    meerkat("accept", first, second)

    assert git(repo, "ls-tree", "--name-only", "main").split() == ["README.md", "b", "harmless"]


def test_a_persons_edits_in_a_stacked_cards_worktree_are_not_committed(meerkat, reviewer, repo):
    first = writes(meerkat, repo, "a", then="2> RUN: echo two > a")
    second = writes(meerkat, repo, "b", "one", "--after", first)
    meerkat.run_until_idle()
    (repo / ".worktrees" / second / "b").write_text("my debugging")

    meerkat("reject", first, "--why", "Say two.")
    meerkat.run_until_idle()

    assert "uncommitted changes" in meerkat.show(second)["waiting"]
    assert git(repo, "show", f"lane/{second}:b") == "one"
    assert (repo / ".worktrees" / second / "b").read_text() == "my debugging"


def test_a_card_after_one_that_landed_before_the_repository_moved_is_reviewed(meerkat, reviewer, repo):
    first = writes(meerkat, repo, "a", "one", "--accept", "off")
    meerkat.run_until_idle()
    moved = repo.rename(repo.with_name("moved"))
    meerkat("project", "set", "shop", "--dir", moved)
    second = writes(meerkat, moved, "b", "one", "--after", first)

    meerkat.run_until_idle()

    assert (meerkat.show(second)["review"], meerkat.task(second)["delivery_round"]) == ("approved", 1)


def test_what_cannot_land_says_why(meerkat, repo):
    first, deleted = writes(meerkat, repo, "a"), writes(meerkat, repo, "c")
    second = writes(meerkat, repo, "b", "one", "--after", first)
    meerkat.run_until_idle()
    meerkat("cancel", first)
    git(repo, "worktree", "remove", "--force", repo / ".worktrees" / deleted)
    git(repo, "branch", "-D", f"lane/{deleted}")

    said = meerkat("accept", second, deleted).stdout

    assert f"{first}, which was cancelled" in said
    assert "branch is gone" in said
    assert git(repo, "ls-tree", "--name-only", "main") == "README.md"


def test_a_set_up_that_fails_once_neither_undoes_the_acceptance_nor_pays_the_agent_again(meerkat, repo, tmp_path):
    meerkat("project", "add", repo, "--setup", f"! rm {tmp_path}/outage")
    card = writes(meerkat, repo, "new")
    meerkat.run_until_idle()
    (tmp_path / "outage").touch()

    meerkat("accept", card, "--no-wait")
    meerkat.start()

    eventually(lambda: meerkat.status_of(card) == "done" or len(meerkat.runs(card)) > 1)
    assert (meerkat.task(card)["delivery_round"], len(meerkat.runs(card))) == (1, 1)
    assert (repo / "new").exists()
    assert not (tmp_path / "outage").exists()


def test_a_set_up_that_keeps_failing_is_tried_twice_before_the_card_is_returned(meerkat, repo, tmp_path):
    card = meerkat.add(repo, "Touch", "--run", "touch new")
    meerkat.run_until_idle()
    meerkat("project", "set", "shop", "--setup", f"echo try >> {tmp_path}/tries; false")

    meerkat("accept", card, "--no-wait")
    meerkat.start()

    meerkat.reaches(card, "blocked")
    assert (tmp_path / "tries").read_text().split() == ["try"] * 2
    assert not (repo / "new").exists()
