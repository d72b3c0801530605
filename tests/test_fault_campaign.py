import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from benchmarks.faults.checkout import Checkout
from benchmarks.faults.plan import Planned, Story
from benchmarks.faults.records import Record
from benchmarks.faults.tally import Card, Evidence, Gain, tally
from supervisor.sandbox.confining import fault_here
from tests.support.sweeps import IS_WHOLE
from tests.support.waiting import missing

WORKED = Record("finish", "A-1", "first", "A-1 draft")
APPROVED = Record("finish", "A-1", "second", "A-1 draft", "c0ffee", review="A-2", verdict="APPROVE")
ACCEPTED = replace(APPROVED, event="accept")
LANDED = Gain("A-1", "A-1 draft", ["c0ffee"], "decade")
CARDS = {"A-1": Card("done", reports=["Done."]), "A-2": Card("done", reports=["VERDICT: APPROVE"])}
CLEAN = Evidence(
    planned={"A-1": Planned(Story.ACCEPTED)},
    cards=CARDS,
    records=[WORKED, APPROVED, ACCEPTED],
    gains=[LANDED],
    checked=["c0ffee", "decade"],
    on_main=["A-1"],
    edits_before={"notes": "mine"},
    edits_after={"notes": "mine"},
    processes_left=[],
)
AUTO = {"A-1": Planned(Story.APPROVED)}
PLANTED = {
    "cards lost": [
        {"cards": {"A-2": CARDS["A-2"]}},
        {"cards": CARDS | {"A-1": Card("in_review", reports=["Done."])}},
        {"cards": CARDS | {"A-1": Card("done")}},
        {"records": [replace(WORKED, event="unheard"), APPROVED, ACCEPTED]},
        {"records": [WORKED, ACCEPTED]},
        {"on_main": []},
    ],
    "cards doubled": [{"gains": [LANDED, LANDED]}, {"cards": CARDS | {"A-1": Card("done", reports=["One", "Two"])}}],
    "cards blocked": [{"cards": CARDS | {"A-1": Card("blocked")}}],
    "cards landed unaccepted": [
        {"records": [WORKED, APPROVED]},
        {"records": [WORKED, APPROVED, replace(ACCEPTED, is_late=True)]},
        {"gains": [replace(LANDED, commits=["another"])]},
        {"gains": [replace(LANDED, work="A-1 final")]},
        {"gains": [LANDED, replace(LANDED, card="staged")]},
        {"planned": AUTO, "records": [WORKED, replace(APPROVED, is_late=True)]},
        {
            "planned": AUTO,
            "records": [WORKED, replace(APPROVED, verdict="REJECT")],
            "cards": CARDS | {"A-2": Card("done", reports=["VERDICT: REJECT"])},
        },
        {"planned": {"A-1": Planned(Story.CANCELLED)}, "cards": CARDS | {"A-1": Card("canceled")}},
        {"planned": {"A-1": Planned(Story.ACCEPTED, after=Planned(Story.APPROVED))}},
    ],
    "moves to unchecked commits": [{"checked": ["c0ffee"]}],
    "reviews lost": [{"cards": CARDS | {"A-2": Card("canceled")}}],
    "edits of the user changed": [
        {"edits_after": {}},
        {"edits_after": {"notes": "theirs"}},
        {"edits_after": {"notes": "mine", ".git/index.lock": ""}},
    ],
    "cards with two live agents": [{"records": [replace(WORKED, event="overlap"), *CLEAN.records]}],
    "finished runs repeated": [
        {"records": [*CLEAN.records, replace(WORKED, event="resume", run="third")]},
        {"records": [*CLEAN.records, replace(APPROVED, event="start", run="third", review="A-3")]},
    ],
    "processes left": [{"processes_left": ["7: sleep 3600"]}],
}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a system program's environment may be hidden")
@pytest.mark.parametrize(
    "sandbox", [[], ["--sandbox"]] if IS_WHOLE else [[]], ids=lambda on: "confined" if on else "free"
)
def test_twenty_cards_end_as_they_should_through_fifty_killed_gits_and_every_other_fault(sandbox, tmp_path):
    if sandbox and (fault := anyio.run(fault_here, os.environ)):
        missing(fault.message)
    options = ["--cards=20", "--kills=4", "--extra-git-kills=50", "--supervisors=2", "--time-limit=200"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.faults", *options, *sandbox],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    figures = {name: int(count) for name, count in re.findall(r"^ *([a-z ]+?) +(\d+)", done.stdout, re.MULTILINE)}
    assert [figures[name] for name in PLANTED] == [0] * len(PLANTED)
    assert not list(tmp_path.glob("meerkat-faults-*"))
    assert (figures["cards"], figures["kills"], figures["outages"]) == (20, 54, 2)
    assert figures["batches"] > 0
    assert figures["confined"] == (figures["agent runs"] if sandbox else 0)
    assert all(story in done.stdout for story in Story)
    assert re.search(r"board 1, git.*, keeper 1, stalled keeper 1, supervisor 1", done.stdout)


def test_a_run_that_gave_no_result_may_be_resumed():
    cut_short = [replace(WORKED, event=event) for event in ("start", "resume", "unheard", "resume")]
    assert tally(replace(CLEAN, records=[*cut_short, *CLEAN.records])) == {fault: [] for fault in PLANTED}


@pytest.mark.parametrize(("fault", "planted"), [(fault, each) for fault in PLANTED for each in PLANTED[fault]])
def test_planted_records_count_as_faults(fault, planted):
    assert {name: len(cases) for name, cases in tally(replace(CLEAN, **planted)).items() if cases} == {fault: 1}


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout(tmp_path / "shop", {"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    checkout.create()
    return checkout


def commit(checkout, card, work, *, on):
    checkout._git("switch", "--discard-changes", "--detach", on)
    checkout.write(work, f"cards/{card}")
    checkout._git("add", f"cards/{card}")
    checkout._git("commit", f"--message={work}")
    return checkout._git("rev-parse", "HEAD")


def merge(checkout, other, *, into):
    checkout._git("switch", "--detach", into)
    checkout._git("merge", "--no-edit", other)
    return checkout._git("rev-parse", "HEAD")


def test_a_checkout_shows_what_main_gained_and_which_edits_changed(checkout):
    before = checkout.edits()
    checkout.write("Overwritten", "untracked")
    checkout._git("commit", "--message=Sweep up", "both")

    assert [(gain.card, gain.work) for gain in checkout.gains()] == [("both", "Not staged")]
    changed = [name.rpartition(": ")[2] for name, content in checkout.edits().items() if before[name] != content]
    assert changed == ["the staged edits", "the unstaged edits", "untracked"]


def test_each_card_of_a_batch_is_traced_to_its_own_last_commit(checkout):
    merged = commit(checkout, "A-2", "draft", on="main")
    fast_forwarded = commit(checkout, "A-1", "final", on=commit(checkout, "A-1", "draft", on="main"))
    head = merge(checkout, merged, into=fast_forwarded)
    checkout._git("branch", "--force", "main", head)

    assert list(checkout.gains()) == [
        Gain("A-1", "final", (fast_forwarded,), head),
        Gain("A-2", "draft", (head, merged), head),
    ]


@pytest.mark.parametrize("has_main_moved", [False, True], ids=["fast-forwarded", "merged"])
@pytest.mark.parametrize("moves", ["123", "13", "23", "3"], ids=lambda moves: f"main moves after cards {moves}")
def test_a_card_that_merged_its_reworked_predecessor_is_traced_to_that_merge(checkout, moves, has_main_moved):
    draft = commit(checkout, "A-1", "draft", on="main")
    second = commit(checkout, "A-2", "draft", on=draft)
    third = commit(checkout, "A-3", "draft", on=second)
    tips = {"A-1": commit(checkout, "A-1", "final", on=draft)}
    tips["A-2"] = merge(checkout, tips["A-1"], into=second)
    tips["A-3"] = merge(checkout, tips["A-2"], into=third)
    head = commit(checkout, "B-1", "draft", on="main") if has_main_moved else "main"
    for card, tip in tips.items():
        head = merge(checkout, tip, into=head)
        if card[-1] in moves:
            checkout._git("branch", "--force", "main", head)

    traced = {gain.card: gain.commits for gain in checkout.gains() if gain.card in tips}
    assert list(traced) == list(tips)
    assert all(tip in traced[card] for card, tip in tips.items())
    assert {draft, second, third}.isdisjoint(each for commits in traced.values() for each in commits)
