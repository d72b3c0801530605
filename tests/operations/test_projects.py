import json

import pytest

from tests.support.repositories import commit_files, git, write_files


@pytest.fixture
def web(repo):
    commit_files(repo, {"Makefile": "check:\n\tfalse\n", "web/Makefile": "test:\n\ttest -f .env\n"})
    write_files(repo, {"web/.env": "A=1\n"})
    return repo / "web"


def entries(meerkat):
    return {
        entry.pop("project"): entry for entry in json.loads((meerkat.root / "projects.json").read_text())["projects"]
    }


def test_a_named_subfolder_is_a_project_with_its_own_commands(meerkat, repo, web):
    meerkat("project", "add", repo)
    meerkat("project", "add", web)
    meerkat("project", "add", ".", cwd=web)

    refs = {"base_ref": "main", "merge_ref": "main"}
    assert entries(meerkat) == {
        "shop": {"local_path": str(repo), **refs, "verify": "make check"},
        "web": {"local_path": str(web), **refs, "verify": "make test", "copy": ["web/.env"]},
    }

    meerkat("project", "set", "web", "--verify", "test -f .env")
    card = meerkat.add(web, "Write", "--run", "touch made")
    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}") == "web/made"


def test_a_subfolder_that_is_not_named_stands_for_its_repository(meerkat, repo, web):
    meerkat("project", "add", cwd=web)

    assert [entry["local_path"] for entry in entries(meerkat).values()] == [str(repo)]


def test_a_cards_worktree_stands_for_its_repository_even_if_named(meerkat, repo, web):
    git(repo, "worktree", "add", "--detach", ".worktrees/card")
    meerkat("project", "add", repo / ".worktrees/card/web")

    assert [entry["local_path"] for entry in entries(meerkat).values()] == [str(repo)]


def test_a_named_subfolder_with_nothing_committed_is_a_plain_folder(meerkat, repo):
    (repo / "new").mkdir()

    assert "in the folder itself" in meerkat("project", "add", repo / "new").stderr
    assert entries(meerkat) == {"new": {"local_path": str(repo / "new")}}


def test_patterns_and_retries_are_stored_listed_and_cleared(meerkat, repo):
    meerkat("project", "add", repo, "--tests", "spec/", "--protect", "db/", "--protect", "!ci/", "--check-retries", "0")
    assert entries(meerkat)["shop"]["tests"] == ["spec/"]
    assert "  protect db/, !ci/\n  retries 0" in meerkat("project", "list").stdout

    assert "leaves the repository" in meerkat("project", "set", "shop", "--protect", "../x", expect=2).stderr
    saved = json.loads(meerkat("project", "set", "shop", "--tests", "", "--json").stdout)
    assert (saved["tests"], saved["protect"], saved["check_retries"]) == ([], ["db/", "!ci/"], 0)
