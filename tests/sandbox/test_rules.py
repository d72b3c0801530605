"""The sandbox's decisions, which need no run."""

import json
import os
import re
from pathlib import Path

import pytest

from supervisor.agents.registry import KINDS
from supervisor.sandbox import bubblewrap, proxy, seatbelt
from supervisor.sandbox.git import refs
from supervisor.sandbox.home import caches
from supervisor.sandbox.place import Place
from supervisor.sandbox.request import GitUse, Request
from supervisor.workspace.worktrees.worktree import Worktree
from tests.support.repositories import commit_files, git


@pytest.mark.parametrize(
    ("host", "port", "is_allowed"),
    [
        ("pypi.org", 443, True),
        ("pypi.org", 80, True),
        ("pypi.org", 22, False),
        ("notpypi.org", 443, False),
        ("pypi.org.example", 443, False),
        ("files.example.com", 443, True),
        ("example.com", 443, False),
        ("badexample.com", 443, False),
        ("localhost", 5432, True),
        ("localhost", 80, False),
    ],
)
def test_a_listed_host_stands_for_itself_alone(host, port, is_allowed):
    assert proxy.is_allowed(host, port, ["PyPI.org", "*.example.com", "localhost:5432"]) == is_allowed


@pytest.mark.parametrize(
    ("apparmor", "container", "remedy"),
    [
        (True, False, "profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"),
        (True, True, "seccomp=unconfined"),  # a container sees its host's AppArmor, and cannot change it
        (False, False, "user.max_user_namespaces"),
    ],
)
def test_the_remedy_fits_the_machine(apparmor, container, remedy):
    assert remedy in bubblewrap.advice("/usr/bin/bwrap", is_restricted_by_apparmor=apparmor, is_in_container=container)


def test_refs_are_read_as_git_reads_them(repo, monkeypatch):
    monkeypatch.setattr(refs, "SETTLED_NS", 0)
    for name in ("packed", "moved", "deleted", "größe/a"):
        git(repo, "branch", name)
    git(repo, "tag", "-am", "First", "v1")
    git(repo, "pack-refs", "--all")
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/packed")
    refs.read_ref_files(repo / ".git")
    commit_files(repo, {"a": "a"})
    git(repo, "branch", "--force", "moved")
    git(repo, "branch", "--delete", "deleted")
    (repo / ".git/refs/heads/half.lock").touch()

    listed = git(repo, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()

    assert refs.read_ref_files(repo / ".git") == dict(map(str.split, listed))


def allows(profile, operation, path):
    """What sandbox-exec is documented to do: the last rule that matches wins."""
    verdict = "allow"
    for line in profile.splitlines():
        places = [json.loads(each) for each in re.findall(r'\(subpath ("(?:[^"\\]|\\.)*")\)', line)]
        if operation in line and (not places or any(map(Path(os.path.realpath(path)).is_relative_to, places))):
            verdict = line[1:].split()[0]
    return verdict == "allow"


@pytest.mark.parametrize(
    ("path", "access"),
    [
        ("{repo}/.worktrees/A-1/file", "rw"),
        ("{repo}/.worktrees/A-1/.git", "r"),
        ("{repo}/README.md", ""),
        ("{repo}/.git/objects/ab/cd", "rw"),
        ("{repo}/.git/refs/heads/lane/A-1", "rw"),
        ("{repo}/.git/refs/heads/main", "r"),
        ("{repo}/.git/hooks/pre-commit", "r"),
        ("{repo}/.git/config", "r"),
        ("{home}/.ssh/id", ""),
        ("{home}/.zshrc", "r"),
        ('{home}/con"fig/token', ""),
        ("{home}/.claude/.credentials.json", "rw"),
        ("{home}/.claude/settings.json", "r"),
    ],
)
def test_the_rules_for_macos(repo, path, access):
    home = Path("/Users/me")
    worktree, env = Worktree(repo, "A-1"), {"HOME": str(home)}
    git(repo, "worktree", "add", "-qb", worktree.branch, worktree.path)
    request = Request(
        Place(home / "place"),
        home / "caches",
        worktree.path,
        env,
        worktree=worktree,
        git_use=GitUse.WORKS,
        agent=KINDS["claude"].own_files(env),
        hidden=[repo, home / 'con"fig'],
    )
    profile, path = seatbelt.profile(request), path.format(repo=repo, home=home)

    assert "r" * allows(profile, "file-read-data", path) + "w" * allows(profile, "file-write*", path) == access


@pytest.mark.parametrize(
    ("present", "shared"),
    [
        ("notes", set()),
        ("bin/cargo", {".cargo/registry", ".cargo/git"}),
        ("bin/java", {".m2/repository", ".gradle/caches", ".gradle/wrapper"}),
        ("jdk/bin/java", {".m2/repository", ".gradle/caches", ".gradle/wrapper"}),
        ("bin/go", {"go/pkg"}),
        (".nuget/packages/one", {".nuget/packages"}),
    ],
)
def test_a_language_has_its_caches_if_the_user_has_its_program_or_a_cache(tmp_path, present, shared):
    def mounted():
        found = caches(
            {"PATH": str(tmp_path / "bin"), "JAVA_HOME": str(tmp_path / "jdk")}, tmp_path, tmp_path / "caches"
        )
        return {str(each.path.relative_to(tmp_path)) for each in found}

    always = mounted()
    (tmp_path / present).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / present).touch(0o755)

    assert (mounted() - always, always >= {".cache", ".npm"}) == (shared, True)
