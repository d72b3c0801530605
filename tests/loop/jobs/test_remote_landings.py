"""Projects with a remote that others push to: `--land push`, and what `merge` and `pull-request` do about it."""

import pytest

from tests.support.repositories import commit_files, git, write_files
from tests.support.waiting import eventually


@pytest.fixture
def origin(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(tmp_path, "clone", "-q", "origin.git", "mates")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    git(repo, "fetch", "-q")
    git(repo, "branch", "-qu", "origin/main")
    return tmp_path / "origin.git"


@pytest.fixture
def mate_pushes(origin, tmp_path):
    def push(name):
        git(tmp_path / "mates", "pull", "-q")
        commit_files(tmp_path / "mates", {name: name})
        git(tmp_path / "mates", "push", "-q")

    return push


def files(repository, ref="main"):
    return git(repository, "ls-tree", "--name-only", ref).split()


def test_each_card_starts_from_the_remote_and_lands_there(meerkat, repo, origin, mate_pushes):
    meerkat("project", "add", repo, "--land", "push", "--verify", "test -e first")
    own = commit_files(repo, {"unpushed": ""})
    write_files(repo, {"README.md": "uncommitted"})
    meerkat.start()
    for name in ("first", "second"):
        mate_pushes(name)
        card = meerkat.add(repo, "Copy", "--run", f"cp {name} {name}-copy")
        meerkat.reaches(card, "in_review")
        assert "pushed to origin/main" in meerkat("accept", card).stdout

    assert files(origin) == ["README.md", "first", "first-copy", "second", "second-copy"]
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (own, "M README.md")
    assert meerkat.show(card)["wait"] is None


def test_a_teammate_who_is_faster_has_the_work_merged_and_checked_again(meerkat, repo, origin, mate_pushes, tmp_path):
    card = meerkat.add(repo, "Touch", "--run", "touch new")
    meerkat.run_until_idle()
    check = f"ls >> {tmp_path}/seen; until test -e {tmp_path}/go; do sleep 0.05; done"
    meerkat("project", "set", "shop", "--land", "push", "--verify", check)
    meerkat.start()
    meerkat("accept", card, "--no-wait")
    eventually((tmp_path / "seen").exists)

    mate_pushes("theirs")
    (tmp_path / "go").touch()

    meerkat.reaches(card, "done")
    assert (files(origin), "theirs" in (tmp_path / "seen").read_text()) == (["README.md", "new", "theirs"], True)


def test_a_card_from_an_unpushed_base_publishes_only_its_own_commits(meerkat, repo, origin):
    commit_files(repo, {"unpushed": ""})
    card = meerkat.add(repo, "Touch", "--run", "touch new")
    meerkat.run_until_idle()
    meerkat("project", "set", "shop", "--land", "push")

    meerkat("accept", card)

    assert files(origin) == ["README.md", "new"]


def test_a_refused_push_waits_and_can_still_be_cancelled(meerkat, repo, origin):
    write_files(origin, {"hooks/pre-receive": "#!/bin/sh\necho protected; exit 1\n"})
    (origin / "hooks/pre-receive").chmod(0o755)
    meerkat("project", "add", repo, "--land", "push")
    card = meerkat.add(repo, "Touch", "--run", "touch new")
    meerkat.run_until_idle()

    said = meerkat("accept", card).stdout

    assert ("remote: protected" in said, "--land forge" in said) == (True, True)
    meerkat("cancel", card)


def test_a_remote_that_is_away_holds_only_its_own_cards(meerkat, repo, origin, folder):
    meerkat("project", "add", repo, "--land", "push")
    origin.rename(away := origin.with_name("away"))
    card, other = (meerkat.add(each, "Touch", "--run", "touch new") for each in (repo, folder))

    meerkat.run_until_idle()

    assert (meerkat.show(card)["wait"]["code"], meerkat.status_of(other)) == ("remote", "in_review")
    away.rename(origin)
    meerkat.run_until_idle()
    assert meerkat.status_of(card) == "in_review"


def test_a_warning_that_holds_stops_a_push_whatever_the_setting(meerkat, stub, repo, origin):
    meerkat("project", "add", repo, "--land", "push")
    card = meerkat.add(repo, "CI", "--accept", "auto", "--body", "RUN: echo 'x: y' > .gitlab-ci.yml")

    meerkat.run_until_idle()

    assert (meerkat.show(card)["wait"]["code"], files(origin)) == ("warning", ["README.md"])


def test_a_local_base_that_is_behind_is_named_and_nothing_is_fetched(meerkat, repo, origin, mate_pushes):
    assert "behind" not in meerkat("add", "One", "--run", "true", cwd=repo).stderr
    mate_pushes("theirs")
    refs = git(repo, "for-each-ref")

    said = [
        meerkat("add", "Two", "--run", "true", cwd=repo).stderr,
        meerkat("doctor", expect=None).stdout,
        meerkat("report").stdout,
    ]

    assert ["is behind origin/main" in " ".join(each.split()) for each in said] == [True] * 3
    assert git(repo, "for-each-ref") == refs
    git(repo, "fetch", "-q")
    assert "1 commit behind" in meerkat("report").stdout


@pytest.fixture
def gh(meerkat, home):
    """Returns each call of `gh pr create`, with the token that it had."""
    write_files(
        home,
        {
            "bin/gh": f'#!/bin/sh\n[ "$2" = create ] || exit 0\necho "$* $GH_TOKEN" >> {home}/asked\necho https://x.invalid/1\n'
        },
    )
    (home / "bin/gh").chmod(0o755)
    return lambda: (home / "asked").read_text().splitlines()


def test_pull_requests_by_gh_show_only_their_own_commits(meerkat, repo, origin, gh):
    commit_files(repo, {"unpushed": ""})
    meerkat("project", "add", repo, "--land", "pull-request")
    cards = []
    for name in "abc":
        cards.append(meerkat.add(repo, name, "--run", f"touch {name}", *(["--after", cards[-1]] if cards else [])))
    meerkat.run_until_idle()

    meerkat("accept", *cards)

    branches = ["main", *(f"lane/{card}" for card in cards)]
    for base, branch, name, asked in zip(branches, branches[1:], "abc", gh(), strict=False):
        assert (git(origin, "log", "--format=%s", f"{base}..{branch}"), f"--base={base} " in asked) == (name, True)
    assert files(origin, branches[-1]) == ["README.md", "a", "b", "c"]


def test_gh_gets_the_token_and_the_forks_owner_and_no_agent_or_hook_does(meerkat, stub, repo, origin, gh, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", origin, "team/shop.git")
    git(repo, "remote", "add", "upstream", tmp_path / "team/shop.git")
    write_files(repo, {".git/hooks/pre-push": f'#!/bin/sh\necho "[$GH_TOKEN]" > {tmp_path}/hook\n'})
    (repo / ".git/hooks/pre-push").chmod(0o755)
    meerkat.env["GH_TOKEN"] = "the-only-login"
    meerkat("project", "add", repo, "--land", "pull-request")
    card = meerkat.add(repo, "Do it", "--body", "RUN: touch new")
    meerkat.run_until_idle()

    meerkat("accept", card)

    [asked] = gh()
    assert f"--repo=team/shop --head={tmp_path.name}:lane/{card}" in asked
    assert (asked.split()[-1], (tmp_path / "hook").read_text()) == ("the-only-login", "[]\n")
    assert "GH_TOKEN" not in stub.calls()[0]["env"]
