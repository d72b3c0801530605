"""The old installation is found where it is, and looking changes nothing."""

import shutil

import pytest

from supervisor.foundation.errors import MeerkatError
from tests.support.legacy import (
    files_under,
    find,
    into_checkout_install,
    into_own_state_dir_install,
    legacy_home,
    load_old_units,
)
from tests.support.old_managers import OldManagers
from tests.support.repositories import write_files


def test_a_home_without_taskpanel_has_nothing_to_take_over(home):
    OldManagers(home)
    ours = {".env.claude": "", "loop/sessions.state.json": '{"writer": "meerkat"}'}
    write_files(home / ".meerkat-taskpanel", ours)
    write_files(home, {".claude/meerkat-taskpanel/supervisor.log": "", "src/cli/index.mjs": ""})

    assert find(home) is None


def test_the_plan_names_units_and_places_and_changes_nothing(home):
    old = legacy_home(home)
    managers = load_old_units(home)
    before = files_under(home), managers.state()

    plan = "\n".join(find(home).describe())

    assert f"{old} into {home}/.meerkat-taskpanel/loop" in plan
    assert "Stop meerkat-taskpanel-session.service (systemd)." in plan
    assert (files_under(home), managers.state()) == before


@pytest.mark.parametrize("scheduler", ["systemd", "launchd", "cron", None])
def test_the_units_lead_to_a_checkout(home, scheduler):
    legacy_home(home)
    checkout = into_checkout_install(home, scheduler)

    assert find(home).config_root == checkout


@pytest.mark.parametrize("clue", ["variable", "shim", "cwd"])
def test_without_units_other_clues_lead_to_a_checkout(home, monkeypatch, clue):
    legacy_home(home)
    checkout = into_checkout_install(home, None)
    shutil.rmtree(home / ".claude/scheduling")
    if clue == "variable":
        monkeypatch.setenv("MEERKAT_TASKPANEL_REPO", str(checkout))
    if clue == "shim":
        write_files(home, {".claude/bin/taskctl": f'#!/bin/sh\nexec node "{checkout}/src/cli/index.mjs" "$@"\n'})

    assert find(home, cwd=checkout if clue == "cwd" else home).config_root == checkout


def test_a_config_root_apart_from_the_program_keeps_the_programs_shared_file(home):
    legacy_home(home)
    (home / "config").mkdir()
    load_old_units(home, more=["--log", home / "config/logs/supervisor.log"])

    takeover = find(home, root=home / "config", root_is_named=True)

    assert (takeover.shared_file, len(takeover.units)) == (home / ".meerkat-taskpanel/.env", 4)


@pytest.mark.parametrize("has_units", [True, False])
def test_a_named_root_leaves_another_roots_installation_alone(home, has_units):
    legacy_home(home)
    if has_units:
        into_checkout_install(home)

    assert find(home, root=home / "second", root_is_named=True) is None


def test_the_primary_kind_is_the_one_that_ran_unless_one_is_named(home):
    old = legacy_home(home)
    (home / ".codex").mkdir()
    old.rename(home / ".codex/meerkat-taskpanel")

    assert (find(home).primary_kind, find(home, actor_kind="pi").primary_kind) == ("codex", "pi")


def test_state_that_a_setting_names_stays_at_its_path(home):
    legacy_home(home).rename(home / "elsewhere")
    write_files(home, {".meerkat-taskpanel/.env.claude": "MEERKAT_TASKPANEL_STATE_DIR=~/elsewhere\n"})

    assert find(home).source == find(home).target == home / "elsewhere"


@pytest.mark.parametrize("second", [".codex/meerkat-taskpanel", ".meerkat-taskpanel/loop"])
def test_several_state_directories_are_named_and_never_merged(home, second):
    old = legacy_home(home)
    load_old_units(home)
    shutil.copytree(old, home / second)

    with pytest.raises(MeerkatError, match="never merged") as refusal:
        find(home)

    assert str(old) in str(refusal.value)
    assert str(home / second) in str(refusal.value)


def test_an_unreadable_crontab_stops_the_search(home):
    legacy_home(home)
    into_own_state_dir_install(home, "cron")
    OldManagers(home).break_crontab()

    with pytest.raises(MeerkatError, match="Permission denied"):
        find(home)
