"""Cards in real repositories."""

from pathlib import Path

import anyio
import pytest

from supervisor.workspace.worktrees import worktree as worktrees
from tests.support.repositories import commit_files, git, make_repository

EDIT = "RUN: echo work > work.txt"


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def changed(repo, card):
    return git(repo, "diff", "--name-only", "main", f"lane/{card}").split("\n")


def test_what_an_agent_leaves_uncommitted_is_committed_and_checked_and_we_say_so(meerkat, repo, stub):
    left = meerkat.add(repo, "Leave it", "--body", EDIT, "--verify", "git cat-file -e HEAD:work.txt")
    tidy = meerkat.add(repo, "Commit it", "--body", f"{EDIT} && git add -A && git commit -qm Mine")

    meerkat.run_until_idle()

    assert changed(repo, left) == changed(repo, tidy) == ["work.txt"]
    assert "Meerkat committed" in meerkat.report(left)["conclusion"]
    assert "Meerkat committed" not in meerkat.report(tidy)["conclusion"]


def test_the_words_of_a_rejecting_hook_go_back_to_the_agent(meerkat, repo, stub):
    executable(repo / ".git/hooks/pre-commit", "! grep -q work work.txt || { echo 'Say it politely.'; exit 1; }")
    card = meerkat.add(repo, "Hooked", "--body", f"{EDIT}\n2> RUN: echo please > work.txt")

    meerkat.run_until_idle()

    assert "Say it politely." in stub.calls()[1]["prompt"]
    assert meerkat.status_of(card) == "in_review"
    assert git(repo, "show", f"lane/{card}:work.txt") == "please"


@pytest.mark.parametrize(
    ("hook", "fix"),
    [("pre-commit", "echo fixed >"), ("pre-commit", "echo fixed >>"), ("post-commit", "echo fixed >>")],
)
def test_what_a_hook_leaves_unstaged_is_in_the_commit_and_the_checks_run_once(meerkat, repo, hook, fix):
    executable(repo / ".git/hooks" / hook, f"{fix} work.txt")
    card = meerkat.add(repo, "Hooked", "--run", "echo work > work.txt", "--verify", "grep -q fixed work.txt")

    meerkat.run_until_idle()

    assert [run.exit_code for run in meerkat.runs(card, "check")] == [0]
    assert "checks change" not in meerkat.report(card)["conclusion"]
    assert git(repo, "log", "--format=%s", f"main..lane/{card}") == "Hooked"
    assert git(repo / ".worktrees" / card, "status", "--porcelain") == ""


def test_work_that_a_hook_undoes_counts_as_no_change(meerkat, repo, stub):
    executable(repo / ".git/hooks/pre-commit", "git show main:README.md > README.md")
    meerkat.add(repo, "Hooked", "--body", f"RUN: echo >> README.md\n2> {EDIT}")

    meerkat.run_until_idle()

    assert "changed nothing" in stub.calls()[-1]["prompt"]


def test_a_signing_prompt_times_out_with_its_cause_and_the_work_is_not_paid_for_again(meerkat, repo, stub, home):
    git(repo, "config", "commit.gpgsign", "true")
    git(repo, "config", "gpg.program", executable(home / "bin/asking-gpg", "exec tail -f /dev/null"))
    meerkat.configure(CHECK_TIMEOUT=2)
    card = meerkat.add(repo, "Signed", "--body", EDIT)

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "blocked"
    assert all(word in meerkat.show(card)["waiting"] for word in ("signing", "timed out", "passphrase"))

    git(repo, "config", "commit.gpgsign", "false")
    meerkat.configure(CHECK_TIMEOUT=60)
    meerkat("retry", card)
    meerkat.run_until_idle()

    assert (meerkat.status_of(card), len(stub.calls())) == ("in_review", 1)


@pytest.mark.parametrize("commit", ["true", "git add -A && git commit -qm All", "git add -f . && git commit -qm All"])
def test_a_copied_file_is_never_committed(meerkat, repo, stub, commit):
    (repo / ".env").write_text("KEY=private\n")
    card = meerkat.add(repo, "Use it", "--body", f"RUN: wc -l < .env > lines.txt && {commit}")

    meerkat.run_until_idle()

    assert git(repo, "show", f"lane/{card}:lines.txt") == "1"
    assert git(repo, "log", "--format=", "--name-only", f"main..lane/{card}") == "lines.txt"
    assert git(repo, "status", "--porcelain") == "?? .env"


def test_what_set_up_and_checks_leave_is_not_the_cards_work(meerkat, repo, stub):
    (repo / "config").mkdir()
    (repo / "config/local.env").write_text("KEY=private\n")
    commands = ("--setup", "touch built; echo churn >> README.md", "--copy", "config/local.env")
    meerkat("project", "add", repo, *commands)
    body = "RUN: test -f built && touch config/app.py\n2> RUN: touch fix"
    card = meerkat.add(repo, "Work", "--body", body, "--verify", "touch coverage; test -f fix")

    meerkat.run_until_idle()

    assert changed(repo, card) == ["config/app.py", "fix"]


def test_a_worktree_has_the_submodule_and_can_be_removed(meerkat, repo, tmp_path):
    library = make_repository(tmp_path / "library", {"lib.txt": "shared\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/lib")
    git(repo, "commit", "-m", "Add the library")
    card = meerkat.add(repo, "Use it", "--run", "cp vendor/lib/lib.txt copy.txt")

    meerkat.run_until_idle()

    assert changed(repo, card) == ["copy.txt"]
    assert anyio.run(worktrees.remove, worktrees.Worktree(repo, card))
    assert not (repo / ".worktrees" / card).exists()
    assert git(repo, "show", f"lane/{card}:copy.txt") == "shared"


def test_a_card_starts_from_its_predecessors_unmerged_commits(meerkat, repo):
    first = meerkat.add(repo, "A", "--run", "echo a > a")
    second = meerkat.add(repo, "B", "--run", "cp a b", "--after", first.lower())
    other = meerkat.add(repo, "C", "--run", "echo c > c")
    last = meerkat.add(repo, "D", "--run", "cat b c > d", "--after", second, "--after", other)

    meerkat.run_until_idle()

    assert git(repo, "rev-parse", f"lane/{second}^") == git(repo, "rev-parse", f"lane/{first}")
    assert git(repo, "show", f"lane/{last}:d") == "a\nc"
    assert meerkat("diff", last, "--stat").stdout.split()[0] == "d"


def test_predecessors_that_conflict_are_named_before_any_work(meerkat, repo):
    one, two = (meerkat.add(repo, word, "--run", f"echo {word} > README.md") for word in ("one", "two"))
    both = meerkat.add(repo, "Both", "--run", "true", "--after", one, "--after", two)

    meerkat.run_until_idle()

    assert (meerkat.status_of(both), meerkat.runs(both)) == ("blocked", [])
    assert "README.md" in meerkat.show(both)["waiting"]


def test_an_awkward_checkout_works_and_stays_as_it_was(meerkat, tmp_path):
    repo = make_repository(tmp_path / "it's a $repo ü", identity=False)
    git(repo, "checkout", "--detach")
    (repo / "README.md").write_text("unsaved work\n")
    (repo / "staged").touch()
    git(repo, "add", "staged")
    before = git(repo, "status", "--porcelain", "--branch"), (repo / ".git/config").read_text()
    card = meerkat.add(repo, "-rf \x1b[31m", "--run", "cp README.md copy")

    meerkat.run_until_idle()

    assert git(repo, "show", f"lane/{card}:copy") == "# Sample"
    assert (git(repo, "status", "--porcelain", "--branch"), (repo / ".git/config").read_text()) == before
    assert sorted(path.name for path in repo.iterdir()) == [".git", ".worktrees", "README.md", "staged"]


def test_a_branch_that_has_the_cards_name_already_is_left_alone(meerkat, repo):
    git(repo, "branch", "lane/SHOP-0001")
    card = meerkat.add(repo, "Work", "--run", "touch new")

    meerkat.run_until_idle()

    assert meerkat.show(card)["branch"] == "lane/SHOP-0001-2"
    assert git(repo, "rev-parse", "lane/SHOP-0001") == git(repo, "rev-parse", "main")


def test_a_project_that_is_one_folder_of_a_repository_is_worked_on_there(meerkat, repo):
    commit_files(repo, {"web/index.html": "page\n"})
    meerkat("project", "add", repo)
    meerkat("project", "set", "shop", "--dir", repo / "web")
    card = meerkat.add(repo / "web", "Copy", "--run", "cp index.html about.html")

    meerkat.run_until_idle()

    assert changed(repo, card) == ["web/about.html"]
    assert Path(meerkat.show(card)["worktree"]) == repo / ".worktrees" / card / "web"


def test_what_is_delivered_is_what_passed_the_checks(meerkat, repo, stub):
    fixing = meerkat.add(repo, "Format", "--run", "echo bad > a", "--verify", "echo good > a")
    snapshot = "[ -f snap ] || echo wrong > snap; grep right snap"
    adopting = meerkat.add(repo, "Snapshot", "--body", f"{EDIT}\n2> RUN: echo right > snap", "--verify", snapshot)

    meerkat.run_until_idle()

    assert git(repo, "show", f"{meerkat.report(fixing)['evidence'][0]['sha']}:a") == "good"
    assert len(meerkat.runs(fixing, "check")) == 2
    assert git(repo, "show", f"lane/{adopting}:snap") == "right"
    assert "ignores" not in meerkat.report(adopting)["conclusion"]
