"""What a migration carries over, and what a revert gives back."""

import json
import os
import shutil
from pathlib import Path

import pytest

from loopstate.job import Lane, Phase, Result, Tree
from loopstate.ledger import Outcome, Run
from loopstate.legacy.places import holds_node_state, legacy_directories
from loopstate.paths import StateDir
from loopstate.store import open_store
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import read_installation
from supervisor.foundation.loader import Flags, load_config
from supervisor.install.takeover.journal import is_unfinished
from supervisor.install.takeover.reverting import describe_revert, revert
from tests.support.legacy import (
    CARDS,
    edit_json,
    files_under,
    find,
    into_checkout_install,
    into_loop_install,
    into_own_state_dir_install,
    legacy_home,
    load_old_units,
    old_host,
    take_over,
)
from tests.support.old_managers import OldManagers
from tests.support.repositories import commit_files, git, write_files
from units.taskpanel import loaded_old_units

INSTALLS = [load_old_units, into_checkout_install, into_own_state_dir_install, into_loop_install]


@pytest.fixture
def old(home):
    return legacy_home(home)


def config():
    return load_config(Flags(), os.environ)


def jobs():
    with open_store(config().state) as store:
        return [store.queue.job_named(card) for card in CARDS]


def holds():
    with open_store(config().state) as store:
        return [hold.reason for hold in store.holds.all()]


def backup_of(source):
    (backup,) = source.parent.glob(f"{source.name}.migrated-*")
    return backup


def test_claimed_cards_keep_their_worktrees_and_conversations(home, old):
    demo = home / "code/demo"
    start = git(demo, "rev-parse", "HEAD")
    commit_files(demo, {"later.txt": ""})

    said = take_over(home)

    delivered, half_done, waiting = jobs()
    assert (delivered.phase, delivered.result) == (Phase.FINISHED, Result.DROPPED)
    assert delivered.summary.startswith("Added the CSV export")
    assert [(job.phase, job.is_parked) for job in (half_done, waiting)] == [(Phase.INHERIT, True)] * 2
    assert [job.tree for job in jobs()] == [Tree(card, start, has_work=True) for card in CARDS]
    assert [job.conversation and job.conversation[-1] for job in jobs()] == ["1", "2", None]
    order = half_done.order
    assert half_done.id == "cccccccc-0000-4000-8000-000000000002"
    assert (order.folder, order.repository, order.kind, order.actor) == (str(demo), str(demo), "claude", "Linus")
    assert "DEMO-0002, DEMO-0003" in said
    assert holds() == []


@pytest.mark.parametrize("install", INSTALLS)
def test_later_commands_find_the_state_and_the_old_state_is_kept_untouched(home, old, install):
    install(home)
    takeover = find(home)
    before = files_under(takeover.source)

    take_over(home)

    state = config().state
    assert (config().root, state.path) == (takeover.config_root, takeover.target)
    assert files_under(backup_of(takeover.source)) == before
    assert (state.path / "cards.queue.json").read_bytes() == before["cards.queue.json"][1]
    assert json.loads(state.legacy_loop_ids.read_text()) == [str(takeover.source)]
    assert not state.session_lock.exists()
    assert {mode & 0o077 for mode, _ in files_under(state.path).values()} == {0}
    assert all(jobs())
    assert (legacy_directories(home), holds_node_state(state.path)) == ([], False)
    assert (loaded_old_units(old_host(home)), find(home)) == ([], None)


def test_a_loop_keeps_its_id(home, old):
    loop_id = (into_loop_install(home) / "loop.id").read_text().strip()

    take_over(home)

    assert config().state.loop_id() == loop_id


def test_old_limits_are_kept_and_the_users_own_beat_them(home, old):
    write_files(home, {".meerkat-taskpanel/.env.claude": "MEERKAT_TASKPANEL_SESSION_TURN_TIMEOUT=2000\n"})

    take_over(home)

    assert (config().loop.max_concurrency, config().loop.session_turn_timeout) == (8, 2000)


def test_settings_without_state_are_copied_and_the_units_stopped(home, old):
    shutil.rmtree(old)
    (home / ".meerkat-taskpanel/.env.claude").unlink()
    load_old_units(home, "cron")

    take_over(home)

    assert (config().root / ".env.claude").read_bytes() == (home / ".claude/meerkat-taskpanel.env").read_bytes()
    assert (loaded_old_units(old_host(home)), holds()) == ([], [])


@pytest.mark.parametrize("sign", ["rendered units", "a clean stop"])
def test_a_loop_that_was_switched_off_starts_paused(home, old, sign):
    if sign == "rendered units":
        load_old_units(home, None)
    else:
        edit_json(old / "sessions.state.json", lambda sessions: sessions.update(phase="stopped"))

    take_over(home)

    assert ["meerkat resume" in reason for reason in holds()] == [True]


def test_a_later_round_keeps_its_own_branch_and_the_work_of_earlier_ones(home, old):
    demo = home / "code/demo"
    git(demo, "worktree", "add", "--quiet", "-b", "fix/export", ".worktrees/DEMO-0001-r2", "lane/DEMO-0001")
    second = {
        "round": 2,
        "path": f"{demo}/.worktrees/DEMO-0001-r2",
        "branch": "fix/export",
        "base_ref": "lane/DEMO-0001",
    }
    edit_json(old / "workspaces.json", lambda it: it["workspaces"].insert(0, {**it["workspaces"][0], **second}))

    take_over(home)

    assert jobs()[0].tree == Tree("DEMO-0001-r2", git(demo, "rev-parse", "main"), has_work=True, branch="fix/export")


def test_what_is_not_imported_is_named(home, old):
    git(home / "code/demo", "branch", "-m", "lane/DEMO-0003", "renamed")
    rows = [{"card": "DEMO-0007", "role": "reviewer"}, {"card": "DEMO-0008", "queue_kind": "question"}]
    edit_json(old / "cards.queue.json", lambda queue: queue["cards"].extend(rows))
    (old / "workflow-ledger.json").write_text("{")

    said = take_over(home)

    for part in ("reviewer's turn on DEMO-0007", "director's turn on DEMO-0008", "lane/DEMO-0003", "workflow-ledger"):
        assert part in said
    assert jobs()[2].tree is None


def test_alerts_that_were_sent_stay_sent(home, old):
    times = {"first_seen": "1970-01-01T00:01:00.000Z", "last_seen": "1970-01-01T00:02:00.000Z"}
    (old / "sla-ledger.json").write_text(json.dumps({"version": 1, "seen": {"stale:DEMO-0002": times}}))

    take_over(home)

    with open_store(config().state) as store:
        assert list(map(tuple, store.db.execute("SELECT * FROM alerts"))) == [("stale:DEMO-0002", 60, 120, None)]


def test_a_target_that_never_held_a_card_gives_way(home, old):
    with open_store(state := StateDir(home / ".meerkat-taskpanel/loop")):
        write_files(state.path, {"board.json": "{}", "loop.id": "x", "supervisor.log": "", "pool.lock": ""})

    take_over(home)

    assert all(jobs())
    assert not state.binding.exists()


def test_old_units_that_come_back_are_stopped_and_their_state_is_not_merged(home, old):
    take_over(home)
    ours = files_under(config().state.path)
    shutil.copytree(backup_of(old), old)
    load_old_units(home, "launchd")

    said = take_over(home)

    assert f"{old} holds state" in said
    assert (loaded_old_units(old_host(home)), files_under(config().state.path)) == ([], ours)
    assert f"What was written to {old}" in "\n".join(revert(config().root, old_host(home)))
    assert len(loaded_old_units(old_host(home))) == 4


@pytest.mark.parametrize(
    ("install", "scheduler"), [*zip(INSTALLS, ["cron", "launchd", "systemd", "cron"], strict=True)]
)
def test_a_revert_gives_the_old_files_and_units_back_byte_for_byte(home, old, install, scheduler):
    (home / ".meerkat-taskpanel/.env.claude").unlink()
    install(home, scheduler)
    before, units = files_under(home), OldManagers(home).state()
    take_over(home)
    root = config().root
    write_files(root, {"projects.json": '{"projects": []}', ".env.pi": "# ours\n"})
    with open_store(config().state) as store:
        store.ledger.open(
            Run(
                "r",
                jobs()[1].id,
                "demo",
                Lane.WORKER,
                Phase.WORK,
                "claude",
                "",
                1,
                ended_at=2,
                outcome=Outcome.SUCCEEDED,
            )
        )

    assert "Restart" in describe_revert(root)[-1]
    said = "\n".join(revert(root, old_host(home)))

    after = files_under(home)
    assert {name: file for name, file in after.items() if ".reverted-" not in name} == before
    assert OldManagers(home).state() == units
    kept = {Path(name).name.partition(".reverted-")[0] for name in after.keys() - before.keys()}
    assert kept >= {"projects.json", ".env.pi", ".env.claude", "state.db"}
    assert "Meerkat ran DEMO-0002 (runs: 1, the last: succeeded)" in said
    with pytest.raises(MeerkatError, match="nothing to revert"):
        describe_revert(root)
    take_over(home)
    assert all(jobs())


def test_a_revert_names_a_card_once_with_its_review_and_its_landing(home, old):
    take_over(home)
    card = jobs()[1].id
    runs = [(card, Lane.WORKER, None), ("review", Lane.REVIEWER, card), ("landing", Lane.LANDING, card)]
    with open_store(config().state) as store:
        for start, (job, lane, subject) in enumerate(runs):
            store.ledger.open(Run(job, job, "demo", lane, Phase.WORK, "claude", "", start, subject, 9, Outcome.FAILED))

    said = revert(config().root, old_host(home))

    assert [line for line in said if "Meerkat ran" in line] == ["Meerkat ran DEMO-0002 (runs: 3, the last: failed)."]


def test_a_revert_without_the_old_state_changes_nothing(home, old):
    take_over(home)
    shutil.rmtree(backup_of(old))

    with pytest.raises(MeerkatError, match="is gone"):
        revert(config().root, old_host(home))

    assert read_installation(config().root).from_taskpanel
    assert all(jobs())


def test_a_unit_that_cannot_come_back_is_named_and_blocks_nothing_for_good(home, old):
    managers = load_old_units(home, "cron")
    take_over(home)
    managers.break_crontab()
    root = config().root

    for advice in ("--revert again", "Run TaskPanel's installer"):
        with pytest.raises(MeerkatError, match=f"(?s)Could not restart meerkat-taskpanel.*{advice}"):
            revert(root, old_host(home))

    assert (holds_node_state(old), is_unfinished(root)) == (True, False)
