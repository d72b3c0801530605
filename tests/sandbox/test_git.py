"""A confined run's private git: its branch comes back, and nothing that it wrote runs outside."""

import shutil
import subprocess

import pytest

from tests.support.gits import use_reftable
from tests.support.repositories import commit_files, git, make_repository, write_files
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


@pytest.mark.parametrize("mode", ["off", "on"])
def test_what_a_run_plants_in_git_runs_outside_only_with_no_sandbox(meerkat, shop, home, repo, tmp_path, mode):
    meerkat("project", "set", "shop", "--sandbox", mode)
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
        f"RUN: git config --file .gitmodules submodule.a.path {'a' * 300}",  # too long to look up
        f"RUN: (cd inner; git -c user.name=x -c user.email=x commit --allow-empty -m x; {plant}); {plant}",
        "2> RUN: rm -rf inner; git checkout .gitmodules",
        f"R> RUN: {plant}",
        "R> SAY: VERDICT: APPROVE",
    )
    git(repo / ".worktrees" / card, "status")

    meerkat("accept", card)

    assert ((repo / "work").exists(), (home / "ran").exists()) == (True, mode == "off")


def test_a_submodule_is_checked_out_and_its_new_commit_is_kept(meerkat, shop, repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repository(tmp_path / "library"), "lib")
    git(repo, "commit", "-qm", "Add a library")
    card = shop(f"RUN: cd lib && cp README.md copy && {COMMIT} Copy", meta={"verify": ["test -s lib/copy"]})

    meerkat("accept", card)

    assert git(repo / "lib", "show", f"{git(repo, 'rev-parse', 'main:lib')}:copy") == "# Sample"


def test_a_new_submodule_keeps_its_repository_as_the_last_run_left_it(shop, stub):
    make = "git init -q /tmp/lib && git -C /tmp/lib -c user.name=x -c user.email=x commit -q --allow-empty -m One"
    moves_it = (
        "to=$(git rev-parse --absolute-git-dir)/modules; mkdir -p $to && mv lib/.git $to/lib && "
        "echo gitdir: $to/lib > lib/.git && touch $to/lib/newer"
    )

    shop(
        f"RUN: {make} && git -c protocol.file.allow=always submodule -q add /tmp/lib && {COMMIT} Add",
        meta={"verify": [moves_it, "test -e lib/.git/newer"]},
    )

    assert len(stub.calls()) == 1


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


REFUSES = "#!/bin/sh\n! git grep -q --cached FORBIDDEN -- '*.txt'\n"
FORBIDDEN_AT_FIRST = ("RUN: echo FORBIDDEN > work.txt", "2> RUN: echo fine > work.txt")


@pytest.mark.parametrize(
    "installing",
    [None, "git config core.hooksPath scripts", 'cp scripts/pre-commit "$(git rev-parse --git-common-dir)/hooks"'],
    ids=["a link of the user's", "as husky does", "as pre-commit does"],
)
def test_the_projects_hooks_run_however_they_are_installed(meerkat, shop, repo, installing):
    write_files(repo, {"scripts/pre-commit": REFUSES})
    (repo / "scripts/pre-commit").chmod(0o755)
    commit_files(repo, {"scripts/pre-commit": REFUSES})
    if installing:
        meerkat("project", "set", "shop", "--setup", installing)
    else:
        (repo / ".git/hooks/pre-commit").symlink_to("../../scripts/pre-commit")

    card = shop(*FORBIDDEN_AT_FIRST)

    assert git(repo, "show", f"lane/{card}:work.txt") == "fine"
    assert "hookspath" not in git(repo, "config", "--list")


def test_a_plain_folder_cannot_be_made_a_repository(meerkat, stub, folder, confined):
    meerkat("project", "add", folder, *confined)
    card = meerkat.post("plain", description="RUN: git init; touch work")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"
    assert ((folder / "work").exists(), (folder / ".git").exists()) == (True, False)


def test_a_reviewers_settings_do_not_choose_what_its_next_turn_sees(meerkat, shop, home):
    write_files(home, {"private/notes": "not-for-runs"})
    meerkat.configure(WORKFLOW="yes")

    card = shop(
        "RUN: touch work",
        f"R> RUN: git config core.hooksPath {home}/private",
        f"R> 2> RUN: cat {home}/private/notes > ~/.stub-agent/seen",
    )

    assert (meerkat.show(card)["review"], (home / ".stub-agent/seen").read_text()) == ("no verdict", "")


def test_set_up_gets_a_submodules_commits_and_nothing_else_of_the_users_copy(meerkat, shop, repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repository(tmp_path / "library"), "lib")
    git(repo, "commit", "-qm", "Add a library")
    write_files(repo, {"lib/draft": "not-for-runs"})
    git(repo / "lib", "remote", "add", "mine", "https://me:not-for-runs@forge.invalid/lib")
    meerkat(
        "project", "set", "shop", "--setup", f"test -s lib/README.md && ! grep -rqs not-for-runs {repo}/lib {repo}/.git"
    )

    shop("RUN: touch work")


def test_commits_that_git_would_not_take_from_a_stranger_arrive(shop, subjects):
    modules = r"""printf '[submodule "x"]\npath = x\nurl = -x\n' > fixture/.gitmodules"""

    card = shop(f"RUN: mkdir fixture && {modules} && {COMMIT} One && touch two && {COMMIT} Two")

    assert subjects(card) == ["One", "Two"]


def test_a_merge_in_a_partial_clone_arrives(meerkat, stub, tmp_path, confined):
    origin, repo = make_repository(tmp_path / "origin"), tmp_path / "shop"
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "switch", "-qc", "dev")
    commit_files(origin, {"gone": "never downloaded"})
    git(origin, "rm", "-q", "gone")
    git(origin, "commit", "-qm", "Remove it")
    git(tmp_path, "clone", "-q", "--filter=blob:none", "--branch=main", origin.as_uri(), repo)
    meerkat("project", "add", repo, *confined)
    card = meerkat.add(repo, "Do it", "--body", f"RUN: touch one && {COMMIT} One && git merge -m Merged origin/dev")

    meerkat.run_until_idle()

    assert git(repo, "log", "-1", "--format=%s", f"lane/{card}") == "Merged"


def test_a_merge_that_was_begun_with_no_sandbox_can_be_finished_in_one(meerkat, shop, repo, subjects):
    meerkat("project", "set", "shop", "--sandbox", "off")
    card = shop(
        f"RUN: git switch -qc side && echo a > f && {COMMIT} Side && git switch -q - && echo b > f && {COMMIT} Own",
        'RUN: git merge side; echo Which? > "$(dirname "$MEERKAT_BRIEF")/question.md"',
        f"2> RUN: echo both > f && {COMMIT} Merged",
        status="awaiting",
    )
    meerkat("project", "set", "shop", "--sandbox", "on")
    meerkat("answer", card, "Both.")

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), sorted(subjects(card))) == ("in_review", ["Merged", "Own", "Side"])


def test_what_a_run_leaves_on_its_stash_is_kept_and_named(meerkat, shop, repo):
    card = shop("RUN: echo idea > README.md && git stash && touch work")

    [warning] = meerkat.show(card)["warnings"]

    assert git(repo, "show", f"{warning['text'].split()[-1]}:README.md") == "idea"
    assert git(repo, "stash", "list") == ""
