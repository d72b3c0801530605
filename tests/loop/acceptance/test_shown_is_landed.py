"""The merge branch gains the diff that was shown, and nothing else."""

import pytest

from tests.support.repositories import commit_files, git


def delivered(meerkat, repo, script="echo one > new", *options):
    card = meerkat.add(repo, "Write", "--run", script, *options)
    meerkat.run_until_idle()
    return card


def files(repo, ref="main"):
    return git(repo, "ls-tree", "-r", "--name-only", ref).split()


def every_file_ever(repo, ref="main"):
    return set(git(repo, "log", "--format=", "--name-only", "--diff-merges=first-parent", ref).split())


def reported(meerkat, card):
    return next(each for each in meerkat.json("report")["cards"] if each["identifier"] == card)


def test_accepting_at_a_commit_is_refused_if_the_branch_is_elsewhere(meerkat, repo):
    card = delivered(meerkat, repo)
    seen = meerkat.show(card)["tip"]
    later = commit_files(repo / ".worktrees" / card, {"late": "x"}, "Slip it in")

    said = meerkat("accept", card, "--at", seen, expect=1).stderr

    assert f"has gained {later[:10]} Slip it in" in said
    for usage in (["--at", "0000000"], ["--at", ""], ["--at", later[:2]], [card, "--at", later]):
        meerkat("accept", card, *usage, expect=2)
    assert (meerkat.show(card)["accepted"], files(repo)) == (False, ["README.md"])

    meerkat("accept", card, "--at", later[:8])
    assert files(repo) == ["README.md", "late", "new"]


def test_a_commit_after_the_review_is_under_no_badge_and_is_counted_once_it_has_landed(meerkat, stub, repo):
    card = meerkat.add(repo, "Write", "--body", "RUN: echo one > new", "--verify", "test -f new")
    meerkat.run_until_idle()
    later = commit_files(repo / ".worktrees" / card, {"late": "x\ny\n"}, "Slip it in")

    shown, [listed], report = meerkat.show(card), meerkat.json("status")["cards"], reported(meerkat, card)
    for view in (shown, listed, report):
        assert (view["checked"], view["review"], view["stage"]) == (False, None, "branch moved")
        assert [warning["code"] for warning in view["warnings"]] == ["branch_moved"]
    assert (shown["tip"], shown["checks"], shown["is_approved"]) == (later, [], None)
    assert (report["checks"]["outcome"], report["verdict"]) == ("unchecked", None)

    accepted = meerkat("accept", card)

    assert f"{later[:10]} Slip it in" in accepted.stderr
    report = reported(meerkat, card)
    assert report["diff"] == {"files": 2, "added": 3, "removed": 0}
    assert (report["checks"]["outcome"], report["verdict"]) == ("passed", None)
    assert "+y" in meerkat("diff", card).stdout


def test_a_commit_that_is_added_while_a_stacked_card_waits_neither_lands_nor_is_lost(meerkat, repo):
    first = meerkat.add(repo, "First", "--run", "touch a")
    second = delivered(meerkat, repo, "touch b", "--after", first)
    assert "lands after" in meerkat("accept", second).stdout
    later = commit_files(repo / ".worktrees" / second, {"late": "x"})

    meerkat("accept", first)

    shown = meerkat.show(second)
    assert (shown["status"], files(repo)) == ("done", ["README.md", "a", "b"])
    assert git(repo, "rev-parse", shown["branch"]) == later
    assert f"{later[:10]}, and that has not landed" in shown["warnings"][0]["text"]
    assert reported(meerkat, second)["diff"]["files"] == 1


def test_a_branch_that_loses_its_accepted_commit_must_be_accepted_again(meerkat, repo):
    card = delivered(meerkat, repo, "echo theirs > README.md; touch oops")
    (repo / "README.md").write_text("mine\n")
    assert "waits" in meerkat("accept", card).stdout
    git(repo / ".worktrees" / card, "rm", "-q", "oops")
    git(repo / ".worktrees" / card, "commit", "-q", "--amend", "--no-edit")
    git(repo, "checkout", "README.md")

    meerkat.start()

    assert meerkat.waits_for(card, "branch_rewritten")["remedy"] == f"meerkat accept {card}"
    meerkat("accept", card)
    assert every_file_ever(repo) == {"README.md"}
    assert (repo / "README.md").read_text() == "theirs\n"


@pytest.mark.parametrize("how", ["amended", "reset", "amended merge"])
def test_what_the_user_took_off_main_does_not_come_back_with_a_card(meerkat, repo, how):
    if how == "amended merge":
        git(repo, "checkout", "-qb", "side")
        commit_files(repo, {"side": ""})
        git(repo, "checkout", "-q", "main")
        git(repo, "merge", "--no-ff", "--no-commit", "side")
    commit_files(repo, {"secret.env": "KEY=1", "notes": "kept"})
    card = meerkat.add(repo, "Write", "--run", "touch one && git add . && git commit -qm One && touch two")
    stacked = delivered(meerkat, repo, "touch three", "--after", card)
    if how == "reset":
        git(repo, "reset", "--hard", "HEAD^")
    else:
        git(repo, "rm", "-q", "secret.env")
        git(repo, "commit", "--amend", "--no-edit")

    meerkat("accept", card, stacked)

    assert "secret.env" not in every_file_ever(repo)
    assert {"one", "two", "three"} <= set(files(repo))
    assert git(repo, "log", "-3", "--format=%s").split() == ["Write", "Write", "One"]


def test_nor_does_it_come_back_if_the_user_had_merged_main_into_the_card(meerkat, repo):
    card = delivered(meerkat, repo)
    commit_files(repo, {"secret.env": "KEY=1", "notes": "kept"})
    git(repo / ".worktrees" / card, "merge", "--no-edit", "main")
    shown = meerkat("diff", card).stdout
    git(repo, "rm", "-q", "secret.env")
    git(repo, "commit", "--amend", "--no-edit")

    assert meerkat("diff", card).stdout == shown
    meerkat("accept", card)

    assert every_file_ever(repo) == {"README.md", "new", "notes"}


def test_a_pull_request_does_not_publish_what_the_user_took_off_main(meerkat, repo, home, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    (home / "bin/gh").write_text("#!/bin/sh\necho https://example.invalid/1\n")
    (home / "bin/gh").chmod(0o755)
    commit_files(repo, {"secret.env": "KEY=1"})
    card = delivered(meerkat, repo)
    meerkat("project", "set", "shop", "--land", "pull-request")
    git(repo, "reset", "--hard", "HEAD^")

    meerkat("accept", card)

    assert every_file_ever(tmp_path / "origin.git", f"lane/{card}") == {"README.md", "new"}


def test_an_acceptance_does_not_survive_a_replay_that_changes_the_patch(meerkat, repo):
    commit_files(repo, {"secret.env": "KEY=1"})
    card = delivered(meerkat, repo, "rm secret.env; touch new; echo run >> ~/runs")
    git(repo, "reset", "--hard", "HEAD^")

    assert "must then be accepted again" in meerkat("accept", card, expect=1).stdout

    meerkat.run_until_idle()
    assert (meerkat.status_of(card), files(repo)) == ("in_review", ["README.md"])
    assert "secret.env" not in meerkat("diff", card).stdout
    meerkat("accept", card)
    assert every_file_ever(repo) == {"README.md", "new"}
    assert (meerkat.home / "runs").read_text() == "run\n"


def test_a_conflict_with_a_rewritten_main_is_mended_by_a_rebase(meerkat, stub, repo):
    start = commit_files(repo, {"secret.env": "KEY=1", "README.md": "old\n"})
    mend = f"git rebase --onto main {start}; echo both > README.md; git add .; GIT_EDITOR=true git rebase --continue"
    card = meerkat.add(repo, "Write", "--body", f"RUN: echo card > README.md\n2> RUN: {mend}")
    meerkat.run_until_idle()
    git(repo, "reset", "--hard", "HEAD^")

    assert f"git rebase --onto main {start}" in meerkat("accept", card, expect=1).stdout

    meerkat.run_until_idle()
    assert "secret.env" not in meerkat("diff", card).stdout
    meerkat("accept", card)
    assert ((repo / "README.md").read_text(), every_file_ever(repo)) == ("both\n", {"README.md"})


def test_a_merge_that_undoes_later_work_on_main_shows_that_in_the_diff(meerkat, repo):
    teammate = f"(cd {repo} && echo x > theirs && git add . && git commit -qm Theirs)"
    script = f"touch new && git add . && git commit -qm New && {teammate} && git merge -q -s ours main"

    card = delivered(meerkat, repo, script)

    assert "diff --git a/theirs b/theirs\ndeleted file" in meerkat("diff", card).stdout


def test_an_orphan_history_goes_back_to_the_agent_before_any_review(meerkat, stub, repo):
    orphan = "touch new; git add .; git reset --soft $(git commit-tree -m Orphan $(git write-tree))"
    card = meerkat.add(repo, "Write", "--body", f"RUN: {orphan}\n2> RUN: git reset --soft main")

    meerkat.run_until_idle()

    assert [run["lane"] for run in meerkat.show(card)["runs"]] == ["worker", "worker", "reviewer"]
    assert "no history in common" in stub.calls()[1]["prompt"]
    meerkat("accept", card)
    assert files(repo) == ["README.md", "new"]


def test_each_rounds_delivery_is_kept_and_the_last_round_can_be_seen_alone(meerkat, stub, repo):
    rework = "git merge -q main && git reset -q --soft main && echo two > b && git add . && git commit -qm Again"
    card = meerkat.add(repo, "Write", "--body", f"RUN: echo one > a; echo one > b\n2> RUN: {rework}")
    meerkat.run_until_idle()
    assert "no earlier round" in meerkat("diff", card, "--last-round", expect=1).stderr
    commit_files(repo, {"unrelated": "x"})
    meerkat("reject", card, "--why", "Say two.")
    meerkat.run_until_idle()
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")

    lines = meerkat("diff", card, "--last-round").stdout.splitlines()

    assert [line for line in lines if line.startswith(("+", "-"))] == ["--- a/b", "+++ b/b", "-one", "+two"]
    assert len(meerkat.show(card)["deliveries"]) == 2
