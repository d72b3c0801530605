"""``meerkat.toml``."""

import pytest

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.project_file import read_project_file, with_shared
from supervisor.foundation.projects import Project
from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('setup = "a"\nverify = npm test\n', "line 2"),
        ('setup = "a"\nverify = ["b",', "line 2"),
        ('\nland = "push"', "line 2: 'land' cannot be set here"),
        ("# x\n\n[sandbox]\nmode = 'off'", "line 3: 'sandbox' cannot be set here"),
        ("verify = [1]", "line 1: verify must be a string"),
        ('protect = "!.github/"', "would lift a protection"),
        ("version = 2", "reads version 1"),
        ("#" * 32_001, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_line(text, fault):
    with pytest.raises(ConfigError, match=f"^meerkat.toml.*{fault}"):
        read_project_file(text, "meerkat.toml")


def test_own_entries_win_and_protections_add_up():
    own = Project("shop", verify=("mine",), protect=("a",), own_keys=("verify", "protect"), trusted=("setup: old",))

    both = with_shared(own, {"setup": ("old", "new"), "verify": ("theirs",), "protect": ("b",)})

    assert (both.setup, both.verify, both.protect) == (("old", "new"), ("mine",), ("b", "a"))
    assert both.untrusted == ("setup: new",)


def test_the_bases_file_counts_and_a_card_that_changes_it_waits(meerkat, repo, stub):
    commit_files(repo, {"meerkat.toml": '\ufeffverify = "test ! -e bad"\r\ninstructions = "Use cents."\r\n'})
    (repo / "meerkat.toml").write_text('verify = "false"')
    rewrites = "RUN: echo 'verify = \"true\"' > meerkat.toml; touch bad\n2> RUN: rm bad"
    meerkat.configure(HOLD_ON_WARNINGS="no")
    added = meerkat("add", "Do it", "--body", rewrites, "--accept", "off", cwd=repo)
    assert all(words in added.stderr for words in ("test ! -e bad", "from meerkat.toml"))

    meerkat.run_until_idle()

    shown = meerkat.show(added.stdout.strip())
    assert (shown["status"], shown["warnings"][0]["code"], len(stub.calls())) == ("in_review", "project_file", 2)
    assert all("Use cents." in call["prompt"] for call in stub.calls()[:1])


def test_a_bad_file_and_a_new_command_hold_the_project_until_they_are_dealt_with(meerkat, repo, tmp_path):
    meerkat("project", "add", repo, "--sandbox", "off")
    commit_files(repo, {"meerkat.toml": "\nverify = oops"})
    card = meerkat.add(repo, "Do it", "--run", "touch x")
    meerkat.run_until_idle()
    assert all(words in meerkat.show(card)["waiting"] for words in ("meerkat.toml", "line 2"))

    commit_files(repo, {"meerkat.toml": f'verify = "touch {tmp_path}/ran"'})
    meerkat.run_until_idle()
    assert (meerkat.show(card)["wait"]["remedy"], (tmp_path / "ran").exists()) == ("meerkat project trust shop", False)

    assert "Trusted verify: touch" in meerkat("project", "trust", cwd=repo).stdout
    meerkat.run_until_idle()
    assert (meerkat.status_of(card), (tmp_path / "ran").exists()) == ("in_review", True)


def test_a_new_command_runs_confined_even_around_the_users_own_script(meerkat, repo, confined):
    meerkat("project", "add", repo, *confined)
    commit_files(repo, {"meerkat.toml": "verify = 'test \"$MEERKAT_SANDBOX\" = 1'"})
    card = meerkat.add(repo, "Do it", "--run", 'test -z "$MEERKAT_SANDBOX" && touch x')

    meerkat.run_until_idle()

    assert "is done" in meerkat("accept", card).stdout


def test_init_writes_what_a_second_clone_then_gets(meerkat, repo, tmp_path):
    meerkat("project", "add", repo, "--verify", 'echo "a\\b"', "--protect", "README.md")
    meerkat("project", "init", cwd=repo)
    assert "already there" in meerkat("project", "init", cwd=repo, expect=1).stderr
    commit_files(repo, {"meerkat.toml": (repo / "meerkat.toml").read_text()})
    git(tmp_path, "clone", "--quiet", str(repo), "second")

    second = meerkat.json("project", "add", tmp_path / "second")

    assert (second["verify"], second["protect"]) == (['echo "a\\b"'], ["README.md"])
    assert meerkat.json("project", "set", "second", "--verify", "")["verify"] == []
    assert meerkat.json("project", "trust", "second", "--drop-own")["verify"] == ['echo "a\\b"']


def test_nothing_new_meets_a_run_that_has_no_sandbox(meerkat, repo, confined, tmp_path):
    meerkat("project", "add", repo, *confined)
    (repo / "private.txt").write_text("mine")
    commit_files(repo, {"meerkat.toml": 'copy = "private.txt"'})
    card = meerkat.add(repo, "Do it", "--run", f"touch {tmp_path}/ran")
    meerkat.start()
    eventually(lambda: "meerkat project trust" in str(meerkat.show(card)["waiting"]))

    commit_files(repo, {"meerkat.toml": f'verify = "touch {tmp_path}/ran; false"'})
    meerkat.waits_for(meerkat.add(repo, "Next", "--run", "true"), "base_fails")

    assert "not tried with no sandbox" in meerkat("doctor", "--live", expect=None).stdout
    assert not (tmp_path / "ran").exists()


def test_with_the_sandbox_off_a_landing_waits_for_trust(meerkat, repo, tmp_path):
    meerkat("project", "add", repo, "--sandbox", "off")
    card = meerkat.add(repo, "Do it", "--run", "touch x")
    meerkat.run_until_idle()
    commit_files(repo, {"meerkat.toml": 'verify = "test -e x"'})
    meerkat.start()
    assert "meerkat project trust shop" in meerkat("accept", card).stdout

    meerkat("project", "trust", "shop")

    assert "is done" in meerkat("accept", card).stdout


def test_the_file_counts_in_a_shared_workspace(meerkat, repo):
    meerkat.configure(WORKSPACE="shared")
    commit_files(repo, {"meerkat.toml": 'verify = "false"'})
    card = meerkat.add(repo, "Do it", "--run", "touch x")

    meerkat.run_until_idle()

    assert "`false` exited 1" in meerkat.show(card)["waiting"]


def test_a_card_that_changes_it_waits_even_if_its_inspection_fails(meerkat, repo):
    meerkat.configure(HOLD_ON_WARNINGS="no")
    breaks = f"cd {repo} && echo oops > meerkat.toml && git add meerkat.toml && git commit -qm Oops"
    card = meerkat.add(repo, "Do it", "--run", f"touch meerkat.toml; {breaks}", "--accept", "off")

    meerkat.run_until_idle()

    assert {"inspection_failed", "project_file"} <= {each["code"] for each in meerkat.show(card)["warnings"]}
