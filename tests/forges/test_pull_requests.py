"""A card follows its pull request."""

import os
import re

import pytest

from tests.support.forges.team import Team
from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually

WRITES = "RUN: echo one > one.txt"


def started(team, *steps, options=(), **fields):
    team.join(*options).meerkat.start()
    card = team.add(*(steps or [WRITES]), **fields)
    return card, team.pull_of(card)


def test_accept_merges_it_and_the_users_checkout_stays_out_of_it(team, hub, meerkat):
    team.join("--verify", "test -e teammates.txt")
    team.mate_pushes("main", {"teammates.txt": ""})
    own = commit_files(team.repo, {"unpushed.txt": ""})
    card = team.add(WRITES, "SAY: Fixes #99 for @mate ```")
    meerkat.run_until_idle()

    [pull] = hub.pulls()
    assert all(words in pull.body for words in ("1 check passed", "has approved", "Cost: ", "````text\nFixes #99"))
    shown = meerkat.show(card)
    assert (shown["status"], shown["wait"]["code"], shown["needs_user"]) == ("in_review", "pull_request", True)
    assert all(
        shown["pull_request"]["url"] in meerkat(*view).stdout for view in (["status"], ["report"], ["show", card])
    )

    assert "is done: merged into main" in meerkat("accept", card).stdout

    assert team.files() == ["README.md", "one.txt", "teammates.txt"]
    assert list(hub.branches()) == ["main"]
    assert (git(team.repo, "rev-parse", "HEAD"), git(team.repo, "branch", "--list", "lane/*")) == (own, "")
    stored = b"".join(file.read_bytes() for file in meerkat.root.rglob("*") if file.is_file())
    assert hub.token("bot").encode() not in stored


def test_only_writers_send_it_back_and_each_round_gets_one_reply(team, hub, meerkat, stub):
    card, pull = started(team, WRITES, "2> RUN: echo two > one.txt", "2> SAY: Changed it.", "3> RUN: touch three")
    hub.review("stranger", pull.number, "changes", "From outside.", [("one.txt", 1, "From outside too.")])
    hub.comment("stranger", pull.number, "/meerkat From outside again.")
    hub.comment("mate", pull.number, "Only chatting.")
    team.polls()
    assert len(stub.calls()) == 1

    hub.review("mate", pull.number, "changes", "Count higher.", [("one.txt", 1, "This line.")])
    team.pull_of(card, round=2)
    hub.comment("owner", pull.number, "/meerkat Add a third.")
    team.pull_of(card, round=3)
    team.polls()

    _, second, third = (call["prompt"] for call in stub.calls())
    assert all(words in second for words in ("Count higher.", "one.txt", "+one", "This line."))
    assert ("Add a third." in third, "Count higher." in third, "outside" in second + third) == (True, False, False)
    assert len({call["conversation"] for call in stub.calls()}) == len(hub.pulls()) == 1
    first, _ = (each.body for each in hub.comments(pull.number) if each.author == "bot")
    assert "Changed it." in first


def test_a_conflict_is_resolved_and_a_persons_commit_is_built_on(team, hub, stub):
    resolves = "2> RUN: git merge meerkat/remote/main; echo both > one.txt; git commit -qam Merged"
    card, pull = started(team, WRITES, resolves)
    theirs = team.mate_pushes(pull.branch, {"theirs.txt": ""})
    eventually(lambda: team.meerkat.show(card)["tip"] == theirs)

    team.mate_pushes("main", {"one.txt": "other\n"})

    pull = team.pull_of(card, round=2)
    assert "conflicts with main in one.txt" in stub.calls()[1]["prompt"]
    assert theirs in team.remote_git("rev-list", pull.head)
    hub.merge("mate", pull.number, "merge")
    team.meerkat.reaches(card, "done")
    assert team.meerkat.show(card)["warnings"] == []


def test_a_push_during_a_round_is_merged_in(github_team, home, stub):
    team = github_team
    card, pull = started(team, WRITES, "2> AWAIT: ~/go", "2> RUN: touch two")
    team.meerkat("reject", card, "--why", "More.")
    eventually(lambda: len(stub.calls()) == 2)
    team.mate_pushes(pull.branch, {"theirs.txt": ""})
    (home / "go").touch()

    team.pull_of(card, round=3)

    assert (team.files(pull.branch), len(stub.calls())) == (["README.md", "one.txt", "theirs.txt", "two"], 2)


def test_a_merge_during_a_round_ends_the_card_and_keeps_that_rounds_work(team, hub, meerkat):
    card, pull = started(team, WRITES, "2> RUN: echo draft > draft.txt", "2> AWAIT: ~/never")
    meerkat("reject", card, "--why", "More.")
    eventually((team.repo / f".worktrees/{card}/draft.txt").exists)

    hub.merge("mate", pull.number, "squash", delete_branch=True)

    meerkat.reaches(card, "done")
    [ref] = git(team.repo, "for-each-ref", "--format=%(refname)", "refs/meerkat/unpushed").split()
    assert (git(team.repo, "show", f"{ref}:draft.txt"), ref in meerkat("show", card).stdout) == ("draft", True)
    assert (team.files(), len(hub.pulls())) == (["README.md", "one.txt"], 1)


@pytest.mark.parametrize("status", ["todo", "awaiting", "blocked"])
def test_a_merge_ends_a_card_wherever_it_waits(github_team, meerkat, status):
    steps = {"todo": "", "awaiting": '2> RUN: echo Why > "${MEERKAT_BRIEF%/*}/question.md"', "blocked": ""}
    card, pull = started(github_team, WRITES, steps[status])
    if status == "todo":
        meerkat("pause")
    elif status == "blocked":
        meerkat("project", "set", "shop", "--setup", "test ! -e one.txt")
    meerkat("reject", card, "--why", "More.")
    meerkat.reaches(card, status)

    github_team.hub.merge("mate", pull.number, "squash")

    meerkat.reaches(card, "done")


def test_closing_cancels_either_way_and_a_retry_opens_another(team, hub, meerkat):
    card, pull = started(team, WRITES, "2> RUN: touch two")
    hub.close("mate", pull.number)
    meerkat.reaches(card, "canceled")

    meerkat("retry", card)
    second = team.pull_of(card, round=2)
    meerkat("cancel", card)

    eventually(lambda: team.pull(second.number).state == "closed")
    assert second.number > pull.number


def test_auto_merges_only_our_head_with_green_ci_and_no_objection(team, hub, meerkat):
    card, pull = started(team, WRITES, "2> RUN: touch two", acceptance_mode="auto")
    meerkat.waits_for(card, "pull_request", saying="No CI has run")
    hub.review("mate", pull.number, "changes", "More.")
    pull = team.pull_of(card, round=2)
    hub.set_status(pull.head, "success")
    eventually(lambda: "asks for changes" in str(meerkat.show(card)["waiting"]) and team.stored(card).ci == "passed")
    theirs = team.mate_pushes(pull.branch, {"theirs.txt": ""})
    hub.set_status(theirs, "success")
    eventually(lambda: team.stored(card).head == theirs)
    hub.review("mate", pull.number, "approve")
    team.polls()
    meerkat.waits_for(card, "pull_request", saying="Someone has pushed")

    other = team.add("RUN: touch other", acceptance_mode="auto")
    hub.set_status(team.pull_of(other).head, "success")
    meerkat.reaches(other, "done")
    meerkat("accept", card)

    assert team.files() == ["README.md", "one.txt", "other", "theirs.txt", "two"]


def test_a_merge_keeps_to_the_forges_rules(team, hub, meerkat):
    hub.allow_only("squash")
    card, pull = started(team)
    team.mate_pushes("main", {"newer.txt": ""})
    hub.protect("main", approvals=1, up_to_date=True, checks=["ci"])
    hub.set_status(pull.head, "success")

    assert meerkat("accept", card).stdout.startswith((f"{card} waits. The forge has refused", f"{card} is accepted."))
    hub.review("mate", pull.number, "approve")
    hub.set_status(team.pull_of(card, round=2).head, "success")

    meerkat.reaches(card, "done")
    assert team.files() == ["README.md", "newer.txt", "one.txt"]


def test_a_warning_that_holds_stops_the_push_and_accept_then_only_opens_it(github_team, meerkat):
    team = github_team.join()
    card = team.add("RUN: echo 'x: y' > .gitlab-ci.yml", acceptance_mode="auto")
    meerkat.run_until_idle()
    assert (meerkat.show(card)["wait"]["code"], list(team.hub.branches())) == ("warning", ["main"])

    meerkat("accept", card)
    [pull] = team.hub.pulls()
    team.hub.set_status(pull.head, "success")
    meerkat.run_until_idle()
    assert (team.pull(pull.number).state, ".gitlab-ci.yml" in pull.body) == ("open", True)

    assert "is done" in meerkat("accept", card).stdout


def test_rounds_are_bounded(github_team, meerkat, stub):
    meerkat.configure(REWORK_MAX_ROUNDS=1)
    card, pull = started(github_team, WRITES, "2> RUN: touch two")
    github_team.hub.set_status(pull.head, "failure", "Lint failed")
    github_team.hub.set_status(github_team.pull_of(card, round=2).head, "failure", "Lint failed again")

    meerkat.reaches(card, "blocked")

    assert ("Lint failed" in stub.calls()[1]["prompt"], len(stub.calls())) == (True, 2)
    assert "is done" in meerkat("accept", card).stdout


def test_a_card_from_before_the_switch_does_not_publish_the_users_commits(github_team, meerkat):
    team = github_team.join("--land", "merge")
    commit_files(team.repo, {"unpushed.txt": ""})
    team.add(WRITES)
    meerkat.run_until_idle()

    meerkat("project", "set", "shop", "--land", "forge")
    meerkat.run_until_idle()

    [pull] = team.hub.pulls()
    assert team.files(pull.branch) == ["README.md", "one.txt"]


@pytest.mark.parametrize(
    ("failure", "code", "says"),
    [
        ((503, {}), "forge_unavailable", "503"),
        ((429, {"retry-after": "1"}), "forge_unavailable", "limits the rate"),
        ((401, {}), "forge_refused", "token"),
    ],
)
def test_a_forge_that_fails_holds_only_its_own_cards(github_team, meerkat, folder, failure, code, says):
    team = github_team.join()
    team.front.fail_with = failure
    meerkat.start()
    card = team.add(WRITES)

    meerkat.waits_for(card, code, saying=says)
    meerkat.reaches(meerkat.add(folder, "Elsewhere", "--run", "touch x", "--accept", "auto"), "done")
    assert "FAIL  forge shop:" in meerkat("doctor", expect=1).stdout

    team.front.fail_with = None
    meerkat.waits_for(card, "pull_request")
    assert len(team.hub.pulls()) == 1


def test_thirty_quiet_pull_requests_cost_little_and_start_no_agent(github_team, meerkat):
    team = github_team.join()
    meerkat.configure(FORGE_INTERVAL=60, MAX_CONCURRENCY=8)
    for number in range(30):
        team.add(meta={"run": f"touch {number}"})
    meerkat.run_until_idle()
    for pull in team.hub.pulls():
        team.hub.set_status(pull.head, "success")
        team.hub.review("mate", pull.number, "approve")
    before, runs = team.hub.charged, set(meerkat.state.runs.iterdir())

    meerkat.configure(FORGE_INTERVAL=0.1)
    meerkat.start()
    team.polls(2)
    first = team.hub.charged
    for _ in range(int(os.environ.get("MEERKAT_TEST_POLLS", 5)) - 2):
        team.polls(1)

    print("charged", team.hub.charged - before)
    assert (len(team.hub.pulls()), set(meerkat.state.runs.iterdir())) == (30, runs)
    assert team.hub.charged == first < before + 500


def test_accepting_a_blocked_card_keeps_a_persons_fix(github_team, meerkat):
    meerkat.configure(REWORK_MAX_ROUNDS=1)
    card, pull = started(team := github_team, WRITES, "2> RUN: touch two")
    team.hub.set_status(pull.head, "failure")
    team.hub.set_status(team.pull_of(card, round=2).head, "failure")
    meerkat.reaches(card, "blocked")
    theirs = team.mate_pushes(pull.branch, {"theirs.txt": ""})
    eventually(lambda: team.stored(card).head == theirs)

    meerkat("accept", card)
    eventually(lambda: meerkat.show(card)["tip"] == theirs)
    assert team.files() == ["README.md"]
    meerkat("accept", card)

    assert "theirs.txt" in team.files()


def test_on_gitea_a_reply_counts_by_its_own_author_and_a_reopened_one_is_followed(meerkat, gitea_hub, stub, tmp_path):
    team, hub = Team(meerkat, gitea_hub, tmp_path), gitea_hub
    card, pull = started(team, WRITES, "2> RUN: touch two", "3> RUN: touch three", acceptance_mode="off")
    meerkat.kill()
    for first, second in (("mate", "stranger"), ("stranger", "mate")):
        review = hub.review(first, pull.number, "comment", "", [("one.txt", 1, f"Said by {first}.")])
        hub.reply(second, pull, review, "one.txt", f"Replied by {second}.")
    meerkat.start()
    team.pull_of(card, round=2)
    assert re.findall(r"\w+ by (?:mate|stranger)", stub.calls()[1]["prompt"]) == ["Said by mate", "Replied by mate"]

    hub.close("mate", pull.number)
    eventually(lambda: not team.stored(card).is_followed)
    hub.api("mate", "PATCH", f"/pulls/{pull.number}", state="open")
    meerkat("retry", card)

    assert team.pull_of(card, round=3).number == pull.number


def test_a_change_of_the_remotes_or_of_the_landing_strands_no_pull_request(github_team, meerkat):
    team = github_team.join(origin=github_team.hub.fork("bot"))
    meerkat.start()
    pull = team.pull_of(card := team.add(WRITES, acceptance_mode="off"))
    assert "open pull requests" in meerkat("project", "set", "shop", "--land", "merge", expect=1).stderr
    upstream = git(team.repo, "remote", "get-url", "upstream")

    git(team.repo, "remote", "remove", "upstream")
    meerkat.waits_for(card, "forge_refused", saying="which the project's remotes now name")
    git(team.repo, "remote", "add", "upstream", upstream)

    team.hub.merge("mate", pull.number, "merge")
    meerkat.reaches(card, "done")


@pytest.mark.parametrize("passes", [True, False])
def test_a_revert_passes_the_checks_before_it_is_pushed(github_team, github_hub, meerkat, stub, passes):
    card, _ = started(github_team)
    meerkat("accept", card)
    meerkat("project", "set", github_team.repo.name, "--verify", f"test {'!' * passes} -e one.txt")

    undoing = meerkat.json("revert", card, "--no-wait")["identifier"]

    meerkat.reaches(undoing, "done" if passes else "blocked")
    assert (len(github_hub.pulls()), "one.txt" in github_team.files()) == (1 + passes, not passes)
    assert (len(meerkat.runs(undoing, "check")), len(stub.calls())) == (1, 1)


def test_commits_that_the_base_has_lost_do_not_come_back_with_a_pull_request(github_team, meerkat):
    (team := github_team.join()).mate_pushes("main", {"leaked.txt": ""})
    meerkat.configure(FORGE_INTERVAL=60)  # so that only the merge itself can notice in time
    card, _ = team.add(WRITES), meerkat.start()
    team.pull_of(card)
    team.remote_git("push", "--force", "origin", "origin/main~:refs/heads/main")

    meerkat("accept", card, "--no-wait")

    meerkat.reaches(card, "done")
    assert team.files() == ["README.md", "one.txt"]


def test_what_is_pushed_to_a_branch_after_its_merge_is_not_deleted_with_it(team, hub, meerkat):
    card = team.join().add(WRITES)
    meerkat.run_until_idle()
    team.mate_pushes((pull := team.pull_of(card)).branch, {"fix.txt": ""})
    hub.merge("mate", pull.number, "merge")
    late = team.mate_pushes(pull.branch, {"late.txt": ""})

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), hub.branches().get(pull.branch)) == ("done", late)


def test_a_push_during_a_replay_is_kept_without_the_commits_that_the_base_has_lost(github_team, meerkat, tmp_path):
    gate, reached = tmp_path / "gate", tmp_path / "reached"
    team = github_team.join(
        "--verify", f"test ! -e one.txt || while test -e {gate}; do touch {reached}; sleep .1; done"
    )
    team.mate_pushes("main", {"leaked.txt": ""})
    card = team.add(WRITES)
    meerkat.run_until_idle()
    branch = team.pull_of(card).branch
    gate.touch()
    team.remote_git("push", "--force", "origin", "origin/main~:refs/heads/main")
    meerkat.start()
    eventually(reached.exists)

    theirs = team.mate_pushes(branch, {"theirs.txt": ""})
    eventually(lambda: team.stored(card).head == theirs)
    gate.unlink()

    team.pull_of(card, round=2)
    assert team.files(branch) == ["README.md", "one.txt", "theirs.txt"]


def test_a_branch_that_took_in_the_base_is_deleted_after_its_squash(github_team, meerkat):
    (team := github_team.join()).add(WRITES)
    meerkat.run_until_idle()
    [pull] = team.hub.pulls()
    team.mate_pushes("main", {"VERSION": "1\n"})
    team.remote_git("-c", "user.name=Mate", "-c", "user.email=mate@localhost", "merge", "--no-edit", pull.head)
    team.remote_git("push", "origin", f"HEAD:refs/heads/{pull.branch}")
    team.mate_pushes("main", {"VERSION": "2\n"})
    team.hub.merge("mate", pull.number, "squash")

    meerkat.start()

    eventually(lambda: list(team.hub.branches()) == ["main"])
