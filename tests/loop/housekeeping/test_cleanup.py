"""What the clean-up removes, and what it keeps."""

import os

from tests.support.repositories import commit_files, git
from tests.support.sweeps import STRIDE
from tests.support.waiting import eventually


def test_a_cancelled_cards_commits_and_untracked_files_outlast_the_clean_up(meerkat, repo, stub, tmp_path):
    work = "echo a > committed && git add -A && git commit -qm Work && echo b > untracked"
    card = meerkat.add(repo, "Half", "--body", f"RUN: {work}\nAWAIT: {tmp_path}/never")
    meerkat.start()
    eventually((repo / f".worktrees/{card}/untracked").exists)
    meerkat("cancel", card)
    eventually(lambda: meerkat.show(card)["phase"] is None)
    meerkat("stop")

    meerkat("run", "--until-idle", env={"MEERKAT_TASKPANEL_RETENTION": "0.01"})

    assert list(meerkat.state.runs.iterdir()) == []
    assert git(repo, "show", f"lane/{card}:committed") == "a"
    assert (repo / f".worktrees/{card}/untracked").read_text() == "b\n"
    assert "RETENTION" in meerkat("logs", card).stdout
    assert meerkat.show(card)["runs"][0]["tokens"] > 0


def test_merged_worktrees_go_dirty_ones_stay_past_the_retention_time_and_a_low_disk_holds_new_cards(meerkat, repo):
    commit_files(repo, {".gitignore": "out\n"})
    meerkat("project", "add", repo)
    meerkat.configure(MAX_CONCURRENCY=8)
    cards = [meerkat.post("shop", meta={"run": "touch $MEERKAT_CARD"}) for _ in range(29 // STRIDE)]
    ignored = meerkat.post("shop", meta={"run": "touch out"})
    meerkat.run_until_idle()
    *merged, unmerged = cards
    git(repo, "merge", *(f"lane/{card}" for card in merged))
    (repo / f".worktrees/{merged[0]}/README.md").write_text("an edit by hand\n")
    meerkat.run_until_idle()
    assert len(os.listdir(repo / ".worktrees")) == 3

    late = meerkat.post("shop", meta={"run": "true"})
    meerkat.configure(RETENTION=0.01, MIN_FREE_DISK="1000T")
    meerkat.run_until_idle()

    assert sorted(os.listdir(repo / ".worktrees")) == [merged[0], unmerged, ignored]
    shown = meerkat.show(late)
    assert (shown["status"], "MIN_FREE_DISK" in shown["waiting"]) == ("todo", True)


def test_a_merged_worktree_is_collected_where_the_map_gives_the_projects_name_and_not_its_id(meerkat, repo):
    card = meerkat.add(repo, "One", "--run", "touch one")
    meerkat.run_until_idle()
    meerkat("cancel", card)
    meerkat.run_until_idle()
    git(repo, "merge", f"lane/{card}")
    projects = meerkat.root / "projects.json"
    projects.write_text(projects.read_text().replace('"shop"', '"The shop"'))
    meerkat.configure(RETENTION=0.01)

    meerkat.run_until_idle()

    assert not (repo / ".worktrees" / card).exists()
