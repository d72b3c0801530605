"""What Meerkat asks of a forge, answered by a real Gitea and by the GitHub stand-in."""

import re
from functools import partial

import pytest

from loopstate.pull_requests import Ci, PullState
from supervisor.forges.forge import Checks, Comment, ForgeRefused, Rights, Stance
from tests.support.forges.hub import USERS
from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually

MARKER = "<!-- meerkat -->"
SHA = "a" * 40


@pytest.fixture
def push(tmp_path):
    """Push one new commit, made on main, to each of the branches. Returns the commit."""

    def push(hub, *branches, files=None, user="bot", repository=None):
        work = tmp_path / "work"
        if not work.exists():
            git(tmp_path, "clone", hub.clone_url(), work)
        git(work, "checkout", "--detach", f"origin/{branches[0]}" if branches[0] in pushed else "origin/main")
        commit = commit_files(work, files or {f"{branches[0]}.txt": f"one\ntwo\n{len(pushed)}\n"})
        git(work, "push", hub.clone_url(user, repository), *(f"HEAD:refs/heads/{name}" for name in branches))
        if not repository:
            pushed.extend(branches)
            for name in branches:
                git(work, "update-ref", f"refs/remotes/origin/{name}", commit)
            eventually(lambda: dict.fromkeys(branches, commit).items() <= hub.branches().items())
        return commit

    pushed = []
    return push


def open_pull(hub, branch, base="main", body=MARKER):
    return hub.forge().open_pull(hub.repository, branch, base, "Fix it", body)


def merge_when_ready(forge, number, head):
    """Gitea refuses for a moment after each push, while it looks for conflicts."""
    return eventually(lambda: "try again later" not in str(answer := forge.merge(number, head)) and [answer])[0]


def test_only_writers_are_writers(hub):
    assert hub.forge().rights() == Rights("bot", can_write=True, has_issues=True)
    assert hub.forge("stranger").rights() == Rights("stranger", can_write=False, has_issues=True)
    for asker in ("bot", "owner"):
        forge = hub.forge(asker)
        logins = [*USERS, "Mate", "nobody-at-all", "helper[bot]", "ghost", "Ghost", ""]
        assert [login for login in logins if forge.is_writer(login)] == ["owner", "bot", "mate", "Mate"]
    assert hub.forge("stranger").is_writer("owner")


def test_only_open_issues_with_the_label_are_listed(hub, push):
    forge = hub.forge()
    wanted = hub.open_issue("stranger", "Fix it")
    hub.open_issue("owner", "Not for Meerkat", labelled_by=None)
    hub.close("owner", hub.open_issue("owner", "Closed"))
    push(hub, "fix")
    hub.label("owner", hub.open_pull("mate", "fix"))

    (issue,) = forge.labelled_issues("meerkat")

    assert (issue.number, issue.title, issue.body, issue.author) == (wanted, "Fix it", "", "stranger")
    assert (issue.url, issue.labels) == (f"{hub.url}/{hub.repository}/issues/{wanted}", ("meerkat",))
    assert forge.labelled_issues("MeerKat") == [issue] == [forge.issue(wanted)]
    assert forge.labelled_issues("no such label") == []
    hub.edit_issue("stranger", wanted, "Edited")
    forge.close_issue(wanted)
    forge.close_issue(wanted)
    assert (forge.issue(wanted).body, forge.issue(wanted).is_open, hub.is_open(wanted)) == ("Edited", False, False)


def test_long_lists_are_read_whole(hub):
    forge, many = hub.forge(), 52 if hub.kind == "gitea" else 102
    numbers = [hub.open_issue("owner", f"Issue {each}") for each in range(many)]
    comments = [hub.comment("mate", numbers[0], f"Comment {each}") for each in range(many)]
    hub.unlabel("owner", numbers[0])
    hub.label("mate", numbers[0])

    assert [issue.number for issue in forge.labelled_issues("meerkat")] == numbers
    assert [comment.id for comment in forge.comments(numbers[0])] == comments
    assert forge.last_labelling(numbers[0], "meerkat").by == "mate"


def test_each_labelling_is_told_from_the_one_before(hub):
    forge, number = hub.forge(), hub.open_issue("owner", "Fix it", labelled_by=None)
    assert forge.last_labelling(number, "meerkat") is None

    hub.label("mate", number)
    first = forge.last_labelling(number, "MEERKAT")
    hub.unlabel("owner", number)
    assert forge.last_labelling(number, "meerkat") == first
    hub.label("mate", number)
    second = forge.last_labelling(number, "meerkat")

    assert (first.by, second.by) == ("mate", "mate")
    assert first.id != second.id
    assert forge.last_labelling(number, "other") is None


def test_a_comment_is_added_edited_and_deleted(hub):
    forge, number = hub.forge(), hub.open_issue("owner", "Fix it")
    assert forge.comments(number) == []
    ours, theirs = forge.add_comment(number, "Queued"), hub.comment("stranger", number, "Merci, ça va")

    assert forge.edit_comment(ours, f"Running {MARKER}")
    assert forge.comments(number) == [
        Comment(ours, "bot", f"Running {MARKER}"),
        Comment(theirs, "stranger", "Merci, ça va"),
    ]
    forge.delete_comment(ours)
    forge.delete_comment(ours)
    assert not forge.edit_comment(ours, "Done")
    hub.delete_comment(theirs)
    assert hub.comments(number) == []


def test_what_is_deleted_is_told_from_what_is_hidden(hub):
    forge = hub.forge("stranger")
    kept, deleted = hub.open_issue("owner", "Kept"), hub.open_issue("owner", "Deleted")
    comment = forge.add_comment(kept, "Queued")
    hub.delete_issue(deleted)
    assert (forge.issue(deleted), forge.issue(99), forge.pulls([99])) == (None, None, [])
    for call in (forge.comments, partial(forge.add_comment, body="Done"), partial(forge.last_labelling, label="x")):
        with pytest.raises(ForgeRefused):
            call(deleted)

    hub.make_private()

    for call in (
        lambda: forge.issue(kept),
        lambda: forge.pulls([99]),
        lambda: forge.is_writer("owner"),
        lambda: forge.edit_comment(comment, "Done"),
        lambda: forge.delete_comment(comment),
    ):
        with pytest.raises(ForgeRefused, match=r"404.*may see the repository"):
            call()


def test_a_renamed_repository_keeps_working(hub, push):
    forge, number = hub.forge(), hub.open_issue("owner", "Fix it")
    push(hub, "fix")

    hub.rename(f"{hub.repository.partition('/')[2]}-renamed")

    assert forge.labelled_issues("meerkat") == [forge.issue(number)]
    assert forge.add_comment(number, "Queued") == hub.comments(number)[0].id
    assert open_pull(hub, "fix") == forge.find_pull(hub.repository, "fix", MARKER)


def test_a_pull_request_is_opened_followed_retargeted_and_closed(hub, push):
    forge = hub.forge()
    push(hub, "first", "second")
    head = push(hub, "second")
    assert forge.find_pull(hub.repository, "second", MARKER) is None

    pull = open_pull(hub, "second", base="first")

    assert (pull.state, pull.head, pull.branch, pull.base) == (PullState.OPEN, head, "second", "first")
    assert (pull.merge_commit, forge.pulls([pull.number]), forge.pulls([])) == (None, [pull], [])
    assert (forge.has_open_pull_into("first"), forge.has_open_pull_into("main")) == (True, False)
    with pytest.raises(ForgeRefused, match="already exists"):
        open_pull(hub, "second", base="first")
    forge.edit_pull(pull.number, base="main")
    assert (hub.pulls()[0].base, hub.pulls()[0].body, forge.has_open_pull_into("first")) == ("main", MARKER, False)
    forge.edit_pull(pull.number, body="New")
    assert (hub.pulls()[0].title, hub.pulls()[0].body) == ("Fix it", "New")
    later = push(hub, "second", user="mate")
    eventually(lambda: forge.pulls([pull.number])[0].head == later)
    forge.close_pull(pull.number)
    forge.close_pull(pull.number)
    again = open_pull(hub, "second")
    assert [each.state for each in forge.pulls([pull.number, again.number])] == [PullState.CLOSED, PullState.OPEN]
    assert forge.find_pull(hub.repository, "second", MARKER) == again
    hub.delete_branch("second")
    eventually(lambda: forge.pulls([again.number])[0].state is PullState.CLOSED)


def test_a_forks_pull_request_is_not_taken_for_ours(hub, push):
    fork, outsider = hub.fork("stranger"), hub.forge("stranger")
    head = push(hub, "fix", user="stranger", repository=fork)

    theirs = outsider.open_pull(fork, "fix", "main", "Fix it", MARKER)

    assert (theirs.head, theirs.branch, hub.pulls()[0].head_repository) == (head, "fix", fork)
    assert outsider.find_pull(fork, "fix", MARKER) == theirs
    assert hub.forge().find_pull(hub.repository, "fix", MARKER) is None
    with pytest.raises(AssertionError, match=r"403|denied|not allowed"):
        push(hub, "fix", user="stranger")


def test_a_squashed_pull_request_is_known_after_its_branch_is_gone(hub, push):
    forge, issue, head = hub.forge(), hub.open_issue("owner", "Fix it"), push(hub, "fix")
    pull = open_pull(hub, "fix", body=f"Closes #{issue}\n{MARKER}")

    hub.merge("owner", pull.number, delete_branch=True)

    (merged,) = forge.pulls([pull.number])
    assert (merged.state, merged.head, merged.branch) == (PullState.MERGED, head, "fix")
    eventually(lambda: hub.branches() == {"main": merged.merge_commit})
    assert forge.find_pull(hub.repository, "fix", MARKER) == merged
    assert forge.find_pull(hub.repository, "other", "<!-- other -->") is None
    assert forge.merge(pull.number, head) is None
    assert forge.merge(pull.number, SHA) is not None
    forge.close_pull(pull.number)
    assert hub.pulls()[0].state == "merged"
    eventually(lambda: not hub.is_open(issue))


def test_reviews_come_in_the_order_of_their_submission_and_without_drafts(hub, push):
    forge = hub.forge()
    push(hub, "fix")
    number = open_pull(hub, "fix").number
    draft = hub.review("mate", number, "draft", "Hm", inline=[("fix.txt", 2, "Not two")])
    hub.review("bot", number, "draft", "Ours", inline=[("fix.txt", 1, "Unsent")])
    assert forge.reviews(number) == []

    hub.review("owner", number, "approve")
    hub.review("stranger", number, "comment", "Nice")
    hub.review("mate", number, "changes", "Please rename")
    push(hub, "fix", files={"fix.txt": "rewritten\n"})

    reviews = forge.reviews(number)
    assert [(each.author, each.stance, each.body) for each in reviews] == [
        ("owner", Stance.APPROVES, ""),
        ("stranger", Stance.COMMENTS, "Nice"),
        ("mate", Stance.ASKS_FOR_CHANGES, "Please rename"),
    ]
    (line,) = reviews[-1].comments
    assert (reviews[-1].id, line.author, line.body, line.path) == (draft, "mate", "Not two", "fix.txt")
    assert line.hunk.endswith("+two")


def test_absent_ci_is_not_green_and_one_failure_fails(hub):
    forge, commit = hub.forge(), hub.branches()["main"]
    assert forge.checks(commit) == Checks(Ci.NONE)

    hub.set_status(commit, "success", context="lint")
    hub.set_status(commit, "pending")
    assert forge.checks(commit) == Checks(Ci.PENDING)
    hub.set_status(commit, "pending", context="slow")
    hub.set_status(commit, "failure", "2 tests failed")
    assert (forge.checks(commit), forge.failed_logs(commit)) == (Checks(Ci.FAILED, ("ci: 2 tests failed",)), {})
    hub.set_status(commit, "success")
    hub.set_status(commit, "success", context="slow")
    assert forge.checks(commit) == Checks(Ci.PASSED)


def test_a_failed_job_gives_the_end_of_its_log(hub, push):
    push(hub, "main", files=hub.WORKFLOW)
    good, bad = push(hub, "good"), push(hub, "bad")
    passing, failing = open_pull(hub, "good"), open_pull(hub, "bad")
    forge = hub.forge()
    eventually(lambda: forge.checks(bad).state is Ci.PENDING)

    hub.finish_job(failing.number, "noise\n" * 2000 + "\x1b[31mFAILED\x1b[0m test_price", passed=False)
    hub.finish_job(passing.number, "fine", passed=True)

    eventually(lambda: (forge.checks(good).state, forge.checks(bad).state) == (Ci.PASSED, Ci.FAILED))
    assert "test" in forge.checks(bad).failed[0]
    logs = hub.forge("owner").failed_logs(bad)
    assert (len(logs["test"]), logs["test"][-30:]) == (6000, "\nnoise\nnoise\nFAILED test_price")
    assert hub.forge("owner").failed_logs(good) == {}
    assert hub.forge("bot").failed_logs(bad) == (logs if hub.kind == "github" else {})

    cancelled = push(hub, "bad")
    hub.finish_job(failing.number, "stopped", passed=None)
    assert forge.checks(cancelled) == Checks(Ci.PENDING)


def test_a_merge_is_at_the_given_head_and_within_the_rules(hub, push):
    forge, head = hub.forge(), push(hub, "fix")
    push(hub, "main", user="owner")
    hub.allow_only("squash")
    hub.protect("main", approvals=1, up_to_date=True, checks=["ci"])
    number = open_pull(hub, "fix").number
    with pytest.raises(AssertionError, match=r"(?i)protected branch"):
        push(hub, "main")
    assert re.search("approv|status check", merge_when_ready(forge, number, head).reason)

    hub.set_status(head, "success")
    hub.review("mate", number, "approve")
    assert merge_when_ready(forge, number, head).is_behind

    git("work", "checkout", "--detach", "origin/fix")
    git("work", "merge", "origin/main")
    git("work", "push", hub.clone_url("bot"), "HEAD:fix")
    hub.set_status(updated := git("work", "rev-parse", "HEAD"), "success")
    eventually(lambda: not (refusal := merge_when_ready(forge, number, head)).is_behind and refusal)
    assert merge_when_ready(forge, number, updated) is None
    assert (hub.pulls()[0].state, hub.branches()["fix"]) == ("merged", updated)
    git("work", "fetch")
    assert git("work", "rev-list", "--merges", "origin/main") == ""


def test_a_conflict_is_a_refusal(hub, push):
    head = push(hub, "fix", files={"README.md": "ours\n"})
    push(hub, "main", files={"README.md": "theirs\n"})

    refusal = hub.forge().merge(open_pull(hub, "fix").number, head)

    assert (bool(refusal.reason), refusal.is_behind, hub.pulls()[0].state) == (True, False, "open")


def test_gitea_reads_reviews_past_a_page_of_hidden_drafts(gitea_hub, push, monkeypatch):
    hub = gitea_hub
    monkeypatch.setattr(hub.CLIENT, "PAGE_SIZE", 1)
    push(hub, "fix")
    number = open_pull(hub, "fix").number
    hub.review("mate", number, "draft", "Hm", inline=[("fix.txt", 1, "Unsent")])
    hub.review("owner", number, "changes", "No")
    hub.review("owner", number, "approve")

    assert [each.stance for each in hub.forge().reviews(number)] == [Stance.DISMISSED, Stance.APPROVES]


def test_gitea_takes_a_deleted_user_for_no_writer(gitea_hub):
    hub = gitea_hub
    hub.server.add_user("leaver")
    hub.api("owner", "PUT", "/collaborators/leaver", permission="write")
    number = hub.open_issue("leaver", "Fix it", labelled_by="leaver")
    hub.comment("leaver", number, "/meerkat do it")

    hub.server.api("admin", "DELETE", "/admin/users/leaver")

    forge = hub.forge()
    logins = [forge.issue(number).author, forge.comments(number)[0].author, forge.last_labelling(number, "meerkat").by]
    assert [forge.is_writer(login) for login in (*logins, "leaver")] == [False] * 4


def test_gitea_takes_a_team_of_readers_for_no_writers(gitea_hub):
    hub, api = gitea_hub, gitea_hub.server.api
    api("owner", "POST", "/orgs", {"username": "firm"})
    hub.repository = api("owner", "POST", "/orgs/firm/repos", {"name": "shop"})["full_name"]
    for right, members in {"write": ["bot", "mate"], "read": ["stranger"]}.items():
        units = dict.fromkeys(["repo.code", "repo.issues", "repo.pulls"], right)
        fields = {"name": right, "permission": right, "units_map": units, "includes_all_repositories": True}
        team = api("owner", "POST", "/orgs/firm/teams", fields)
        for member in members:
            api("owner", "PUT", f"/teams/{team['id']}/members/{member}")

    for forge in (hub.forge("owner"), hub.forge("mate")):
        assert [login for login in USERS if forge.is_writer(login)] == ["owner", "bot", "mate"]
    with pytest.raises(ForgeRefused, match="read:organization"):
        hub.forge("bot").is_writer("stranger")
    api("owner", "DELETE", f"/teams/{team['id']}")
    assert [login for login in USERS if hub.forge("bot").is_writer(login)] == ["owner", "bot", "mate"]


def test_github_takes_a_deleted_user_for_no_writer(github_hub):
    forge, number = github_hub.forge(), github_hub.open_issue(None, "Fix it")
    github_hub.comment(None, number, "/meerkat do it")

    assert [forge.is_writer(each.author) for each in (forge.issue(number), *forge.comments(number))] == [False, False]


def test_github_does_not_follow_an_issue_to_another_repository(github_hub):
    moved, other = github_hub.open_issue("owner", "Moved"), github_hub.open_issue("owner", "Other")
    github_hub.state.gone[moved] = f"/repos/{github_hub.fork('mate')}/issues/{other}"

    assert github_hub.forge().issue(moved) is None


@pytest.mark.parametrize(
    ("conclusions", "state"),
    [
        (["success", "skipped", "neutral"], Ci.PASSED),
        (["skipped"], Ci.NONE),
        *((["success", word], Ci.PENDING) for word in (None, "cancelled", "action_required")),
        ([None, "timed_out"], Ci.FAILED),
    ],
)
def test_github_judges_check_runs(github_hub, conclusions, state):
    for number, conclusion in enumerate(conclusions):
        github_hub.add_check_run(SHA, f"job {number}", conclusion)

    assert github_hub.forge().checks(SHA).state is state


def test_github_forgets_a_cancelled_run_that_was_repeated_but_no_failure(github_hub):
    for conclusion in ("cancelled", "success"):
        github_hub.add_check_run(SHA, "test", conclusion)
    assert github_hub.forge().checks(SHA).state is Ci.PASSED

    for conclusion in ("failure", "success"):  # two workflows can give their jobs one name
        github_hub.add_check_run(SHA, "build", conclusion)
    assert github_hub.forge().checks(SHA) == Checks(Ci.FAILED, ("build: failure",))


def test_github_reads_workflow_runs_with_a_token_that_may_not_read_check_runs(github_hub):
    forge = github_hub.forge()
    github_hub.server.forbidden.add("checks/list-for-ref")
    github_hub.add_check_run(SHA, "test", "failure")

    assert forge.checks(SHA) == Checks(Ci.FAILED, ("CI: failure",))
    charged = github_hub.charged
    forge.checks(SHA)
    assert github_hub.charged == charged


def test_github_gives_three_logs_at_most_and_none_that_it_cannot_read(github_hub):
    for number, log in enumerate([None, "one", "two", "three"]):
        github_hub.add_check_run(SHA, f"job {number}", "failure", log)
    assert github_hub.forge().failed_logs(SHA) == {"job 1": "one", "job 2": "two"}

    github_hub.server.log_store.end()

    assert github_hub.forge().failed_logs(SHA) == {}


@pytest.mark.parametrize(
    ("allowed", "linear", "commits"),
    [({"merge", "squash"}, False, 4), ({"merge", "squash"}, True, 2), ({"merge", "rebase"}, True, 3)],
)
def test_github_merges_by_the_first_method_that_its_rules_allow(github_hub, push, allowed, linear, commits):
    push(github_hub, "fix")
    head = push(github_hub, "fix")
    github_hub.protect("main")
    github_hub.state.methods, github_hub.state.protections["main"].linear = allowed, linear

    assert github_hub.forge().merge(open_pull(github_hub, "fix").number, head) is None

    git("work", "fetch")
    assert git("work", "rev-list", "--count", "origin/main") == str(commits)


def test_github_sees_a_new_page_behind_one_that_has_not_changed(github_hub):
    forge, number = github_hub.forge(), github_hub.open_issue("owner", "Fix it")
    for _ in range(100):
        github_hub.comment("mate", number, "Me too")
    forge.comments(number)

    last = github_hub.comment("mate", number, "/meerkat stop")

    assert forge.comments(number)[-1].id == last


def test_github_charges_no_redirects_for_a_quiet_renamed_repository(github_hub):
    forge = github_hub.forge()
    github_hub.rename("store")
    forge.labelled_issues("meerkat")
    charged = github_hub.charged

    forge.labelled_issues("meerkat")

    assert github_hub.charged == charged


def test_github_charges_only_the_first_poll_of_30_quiet_pull_requests(github_hub, push):
    hub, forge = github_hub, github_hub.forge()
    numbers = []
    for branch in (f"card-{each}" for each in range(30)):
        hub.add_check_run(push(hub, branch), "test", "success")
        numbers.append(hub.open_pull("bot", branch))
    hub.review("mate", numbers[-1], "comment", "Fine")
    charged = []

    for _ in range(3):
        for pull in forge.pulls(numbers):
            forge.reviews(pull.number), forge.comments(pull.number), forge.checks(pull.head)
        charged.append(hub.charged)

    assert charged == [1 + 30 * 4 + 1] * 3
