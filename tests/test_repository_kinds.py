"""Repositories as users have them, from ``add`` to the merge branch."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from loopstate.lifecycle.waits import Wait
from supervisor.foundation.projects import Project
from supervisor.loop.host.projects import _checkout_or_wait
from supervisor.workspace.repository import operation_under_way
from supervisor.workspace.worktrees.review_copy import create_copy
from supervisor.workspace.worktrees.worktree import Worktree, create, git_dirs
from tests.support.gits import use_reftable, wrap_git
from tests.support.repositories import commit_files, git, make_repository, write_files
from tests.support.waiting import eventually

FILES = {"README.md": "", "near/file": "old\n", "far/file": "old\n"}
WORK = """Change files
RUN: echo new >> far/file && mkdir elsewhere && echo new > elsewhere/file && echo new >> near/file
R> RUN: git diff HEAD~ > ~/diff && mv ~/diff ~/reviewed
R> SAY: VERDICT: APPROVE"""


def blobless_clone(origin, path):
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "clone", "--filter=blob:none", "--sparse", origin.as_uri(), path)
    return path


@pytest.mark.parametrize("kind", ["reftable", "sparse", "sparse and blobless", "verifySignatures", "safecrlf"])
def test_a_card_is_worked_on_reviewed_and_landed(meerkat, home, tmp_path, stub, kind):
    if kind == "reftable":
        use_reftable(home)
    repo = make_repository(tmp_path / "shop", FILES)
    assert (repo / ".git/reftable").exists() == (kind == "reftable")
    if kind == "sparse and blobless":
        repo = blobless_clone(repo, tmp_path / "clone")
    if kind.startswith("sparse"):
        git(repo, "sparse-checkout", "set", "--sparse-index", "near")
    settings = {"verifySignatures": ["merge.verifySignatures"], "safecrlf": ["core.safecrlf", "core.autocrlf"]}
    for key in settings.get(kind, ()):
        git(repo, "config", key, "true")

    meerkat.start()
    card = meerkat.add(repo, "Change files", "--body", WORK)
    eventually((home / "reviewed").exists)
    meerkat("accept", card)
    meerkat.reaches(card, "done")

    assert (home / "reviewed").read_text().count("+new") == 3
    assert git(repo, "diff", "--name-only", "main~", "main").split() == ["elsewhere/file", "far/file", "near/file"]
    assert ((repo / "near/file").read_text(), git(repo, "status", "--short")) == ("old\nnew\n", "")
    assert (repo / "far").exists() != kind.startswith("sparse")


@pytest.mark.anyio
async def test_a_review_copy_has_the_files_that_a_partial_clone_never_fetched(tmp_path):
    copy = Worktree(blobless_clone(make_repository(tmp_path / "shop", FILES), tmp_path / "clone"), "review")
    await create_copy(copy, "main")
    assert (copy.path / "far/file").read_text() == "old\n"


@pytest.mark.anyio
async def test_an_unfinished_revert_is_seen_in_a_reftable(home, tmp_path):
    use_reftable(home)
    repo = make_repository(tmp_path / "shop")
    assert await operation_under_way(repo) is None
    git(repo, "revert", "--no-commit", "HEAD")
    assert await operation_under_way(repo) == "revert"


def test_an_old_git_is_named_by_add_by_the_wait_and_by_doctor(meerkat, home, repo):
    card = meerkat("add", "--run", "true", "Do it", cwd=repo).stdout.strip()
    wrap_git(home, '[ "${*%--version}" = "$*" ] || exec echo git version 2.30.2')
    for command in (("add", "More"), ("add", "--project", "shop", "More"), ("project", "add", repo), ("doctor",)):
        done = meerkat(*command, cwd=repo, expect=1)
        assert "needs git 2.31 or newer" in done.stdout + done.stderr
    meerkat.run_until_idle()
    assert "is 2.30.2" in str(meerkat.show(card))


@pytest.fixture
def look():
    config = SimpleNamespace(loop=SimpleNamespace(workspace="worktree", sandbox="off"))
    return lambda folder, base=None: _checkout_or_wait(config, "web", Project("web", str(folder), base))


@pytest.mark.anyio
async def test_a_folder_that_is_not_on_the_base_waits_unless_git_has_never_known_it(repo, look):
    web = repo / "web"
    write_files(web, {"page": ""})
    assert (await look(web)).repository is None
    waits = [await look(web, "main")]
    git(repo, "add", "web")
    waits.append(await look(web))
    git(repo, "switch", "--create", "topic")
    commit_files(web, {"page": ""})
    git(repo, "switch", "main")
    write_files(web, {"left behind": ""})
    waits.append(await look(web))
    assert {(type(wait), wait.remedy) for wait in waits} == {(Wait, "meerkat project set web --base-ref REF")}

    (repo / ".git/info/exclude").write_text("web/")
    assert (await look(web, "main")).repository is None
    assert (await look(web, "topic")).repository == str(repo)


@pytest.mark.anyio
@pytest.mark.parametrize("verb", ["rev-parse", "check-ignore", "ls-tree"])
async def test_a_killed_git_never_moves_a_card_into_the_checkout(repo, home, look, verb):
    commit_files(repo, {"web/page": ""})
    wrap_git(home, f'case "$*" in *" {verb} "*) [ -e ~/once ] || {{ touch ~/once; kill -9 $$; }} ;; esac')
    assert (await look(repo / "web")).repository == str(repo)
    wrap_git(home, f'case "$*" in *" {verb} "*) kill -9 $$ ;; esac')
    assert "was killed" in (await look(repo / "web")).reason


@pytest.mark.anyio
async def test_a_path_in_another_letter_case_is_the_same_project(repo, look, monkeypatch):
    """As on macOS, the other spellings lead to the folder, but are not listed and do not resolve to its name."""
    commit_files(repo, {"web/page": ""})
    await create(Worktree(repo, "A"), "main", env={})
    typed = repo.with_name("SHOP") / "WEB"
    typed.parent.symlink_to(repo)
    typed.symlink_to("web")
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: [name for name in listdir(path) if name not in ("SHOP", "WEB")])
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))

    checkout = await look(typed)
    assert (Path(checkout.repository), Path(checkout.folder)) == (repo, repo / "web")
    assert (await git_dirs(Worktree(typed.parent, "A")))[1].samefile(repo / ".git/worktrees/A")
