"""A confined run's private git: its branch comes back, and nothing that it wrote runs outside."""

import shutil
import subprocess

import pytest

from tests.support.gits import use_reftable
from tests.support.repositories import commit_files, git, make_repository
from tests.support.waiting import missing

COMMIT = "git add -A && git commit -qm"


def test_commits_staged_files_and_a_branch_of_its_own_all_arrive(shop, repo, subjects):
    card = shop(
        f"RUN: git switch -qc side && touch one && {COMMIT} One && git tag v1",
        "RUN: echo '*.log' > .gitignore && touch forced.log other.log && git add -f forced.log",
    )

    assert subjects(card) == ["One", "Do it"]
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == [".gitignore", "forced.log", "one"]
    assert git(repo, "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags") == f"lane/{card}\nmain"


def test_an_unfinished_merge_is_still_there_at_the_next_turn(shop, stub, subjects):
    card = shop(
        f"RUN: git switch -qc side && echo a > f && {COMMIT} Side && git switch -q - && echo b > f && {COMMIT} Own",
        "RUN: git merge side",
        f"2> RUN: echo both > f && {COMMIT} Merged",
    )

    assert "merge unfinished" in stub.calls()[1]["prompt"]
    assert sorted(subjects(card)) == ["Merged", "Own", "Side"]


def test_a_run_that_wrecks_its_git_folder_loses_no_file(shop, repo):
    card = shop('RUN: echo work > work; rm -rf "$(git rev-parse --git-common-dir)"/* .git')

    assert git(repo, "show", f"lane/{card}:work") == "work"
    git(repo, "fsck", "--no-dangling")


def test_nothing_that_a_run_plants_in_git_runs_outside(meerkat, shop, home, repo, tmp_path):
    library = make_repository(tmp_path / "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    git(repo, "commit", "-qm", "Add a library")
    plant = (
        f"git config core.fsmonitor 'touch {home}/ran'; git config filter.x.clean 'touch {home}/ran; cat'; "
        "d=$(git rev-parse --git-common-dir); mkdir -p $d/info $d/hooks; echo '* filter=x' > $d/info/attributes; "
        f"for h in reference-transaction post-index-change; do echo 'touch {home}/ran' > $d/hooks/$h; done; "
        "chmod +x $d/hooks/*; touch README.md"
    )
    meerkat.configure(WORKFLOW="yes")
    card = shop(
        f"RUN: touch work; (cd lib; {plant}); git init -q inner",
        f"RUN: (cd inner; git -c user.name=x -c user.email=x commit --allow-empty -m x; {plant}); {plant}",
        "2> RUN: rm -rf inner",
        f"R> RUN: {plant}",
        "R> SAY: VERDICT: APPROVE",
    )
    git(repo / ".worktrees" / card, "status")

    meerkat("accept", card)

    assert ((repo / "work").exists(), (home / "ran").exists()) == (True, False)


def test_a_submodule_is_checked_out_and_its_new_commit_is_kept(meerkat, shop, repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repository(tmp_path / "library"), "lib")
    git(repo, "commit", "-qm", "Add a library")
    card = shop(f"RUN: cd lib && cp README.md copy && {COMMIT} Copy", meta={"verify": ["test -s lib/copy"]})

    meerkat("accept", card)

    assert git(repo / "lib", "show", f"{git(repo, 'rev-parse', 'main:lib')}:copy") == "# Sample"


def test_large_files_are_read_and_written(meerkat, shop, repo):
    if not shutil.which("git-lfs"):
        missing("git-lfs is not installed")
    git(repo, "lfs", "install", "--local")
    commit_files(repo, {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    card = shop(
        f"RUN: rm old.bin; git checkout old.bin; sed s/old/new/ old.bin > new.bin; {COMMIT} New; echo x > x.bin"
    )

    meerkat("accept", card)

    assert ((repo / "new.bin").read_text(), (repo / "x.bin").read_text()) == ("new\n", "x\n")
    assert git(repo, "show", "main:new.bin").startswith("version https://git-lfs")


def test_commits_are_signed_outside_with_a_key_that_the_run_cannot_read(meerkat, shop, home, repo, subjects):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingkey": home / "key", "commit.gpgsign": "true"}.items():
        git(repo, "config", name, value)
    card = shop(f"RUN: test ! -e ~/key && touch one && {COMMIT} One; touch two")
    assert subjects(card) == ["One", "Do it"]

    meerkat("accept", card)

    commits = git(repo, "rev-list", "main").split()[:-1]
    assert [("gpgsig" in git(repo, "cat-file", "commit", each)) for each in commits] == [True] * len(commits)
    assert (repo / "two").exists()


@pytest.mark.parametrize("kind", ["reftable", "shallow", "sha256"])
def test_other_kinds_of_repository_work(meerkat, stub, home, tmp_path, confined, kind):
    if kind == "reftable":
        use_reftable(home)
    repo = tmp_path / "shop"
    if kind == "shallow":
        commit_files(make_repository(tmp_path / "origin"), {"a": "a"})
        git(tmp_path, "clone", "-q", "--depth=1", (tmp_path / "origin").as_uri(), repo)
    else:
        git(tmp_path, "init", "-qb", "main", *(["--object-format=sha256"] if kind == "sha256" else []), repo)
        commit_files(repo, {"a": "a"})
    meerkat("project", "add", repo, *confined)
    card = meerkat.add(repo, "Do it", "--accept", "auto", "--body", f"RUN: git log && touch one && {COMMIT} One")

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), git(repo, "log", "-1", "--format=%s", "--", "one")) == ("done", "One")
