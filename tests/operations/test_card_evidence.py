"""Warnings and remarks in every view, and the prompts that were sent."""

import shutil
from dataclasses import asdict, replace

import anyio
import pytest

from loopstate.lifecycle.record import AUTO_COMMITTED, CardWarning, NewTests
from loopstate.lifecycle.states import Delivered, Landing, Lane, Phase, Running
from loopstate.store import open_store
from supervisor.agents.fields import MAX_TEXT
from supervisor.foundation.warning_text import describe_warning, tally_warnings
from supervisor.loop.board_sync import messages
from supervisor.operations.card_evidence import delivered_work, rest_of_conclusion
from supervisor.operations.report.markdown import render_markdown
from supervisor.operations.report.page import page_of
from supervisor.operations.report.summary import summarize
from supervisor.operations.report.text import render_text
from supervisor.web.report import render_html
from tests.operations.report.conftest import Night
from tests.support.jobs import DELIVERY, job_in

SKIPPED = CardWarning("skip", "A <b>test</b> is skipped.", holds=True, path="test_a.py", line=7)
WORK = {"summary": "I did it.", "new_tests": NewTests.FAIL, "swept": ("a.py", "b.py")}
JOB = job_in(Delivered(delivery=DELIVERY)).with_work(**WORK).with_warnings(AUTO_COMMITTED, SKIPPED)
REMARKS = ["Its tests fail without the change.", "Meerkat committed what the agent left uncommitted: a.py, b.py."]


@pytest.mark.parametrize(
    ("warning", "words"),
    [
        (CardWarning("x", "Look."), "Warning: Look."),
        (CardWarning("x", "Look.", True, "a\n.py"), "Warning (holds): a .py: Look."),
        (CardWarning("x", "See a.py.", path="a.py"), "Warning: See a.py."),
        (CardWarning("x", "See a.py.", path="a.py", line=3), "Warning: a.py:3: See a.py."),
    ],
)
def test_a_warning_has_its_mark_and_its_place(warning, words):
    assert describe_warning(asdict(warning)) == words


@pytest.mark.parametrize(
    ("holds", "words"),
    [
        ([0], "1 warning"),
        ([1], "1 warning that holds"),
        ([1, 1], "2 warnings that hold"),
        ([1, 0], "2 warnings, 1 holds"),
    ],
)
def test_warnings_are_counted(holds, words):
    assert tally_warnings([{"holds": each} for each in holds]) == words


def test_the_boards_report_has_the_evidence_which_a_view_does_not_print_twice():
    report = messages.delivery(JOB, "host").content

    assert report["conclusion"].splitlines()[1:4] == [describe_warning(asdict(SKIPPED)), *REMARKS]
    assert rest_of_conclusion(report, JOB).splitlines()[1:] == ["", "The agent said: I did it."]


def test_any_number_of_warnings_fits_the_boards_report():
    many = [replace(SKIPPED, text=f"{number} " * 999) for number in range(99)]
    job = JOB.with_work(summary="x" * MAX_TEXT, swept=("x" * 999,) * 99).with_warnings(*many)

    assert len(messages.delivery(job, "host").content["conclusion"]) < 16_000


def test_nothing_is_said_of_the_tests_of_a_branch_that_has_moved():
    assert delivered_work(JOB, has_moved=False) == WORK | {
        "swept": ["a.py", "b.py"],
        "remarks": REMARKS,
        "answer": None,
        "plan": [],
    }
    assert not any(delivered_work(JOB, has_moved=True).values())


def test_the_report_and_its_summary_have_the_warnings_of_the_work_and_of_its_landing(meerkat):
    landing = job_in(Running(Phase.CHECK), "land", lane=Lane.LANDING).with_warnings(CardWarning("flaky", "It flaked."))
    with open_store(meerkat.state) as store:
        store.jobs.save(replace(JOB, state=Landing(delivery=DELIVERY, landing_id="land", by="owner")))
        store.jobs.save(replace(landing, spec=JOB.spec_about()))
        night = Night(store)
        night.run("A-1")
        report, summary = night.report(), anyio.run(summarize, night.config(), store, None)

    assert [each["code"] for each in report["cards"][0]["warnings"]] == ["skip", "flaky"]
    assert f"A-1: Warning (holds): test_a.py:7: {SKIPPED.text}" in summary
    for text in (render(page_of(report)) for render in (render_text, render_markdown, render_html)):
        said = ["2 warnings, 1 holds", "Warning (holds): test_a.py:7: A", "It flaked.", "says: I did it.", *REMARKS]
        assert [text.count(words) for words in said] == [1] * len(said)
    assert "<b>" not in render_html(page_of(report))


def test_show_prints_what_each_agent_was_sent(meerkat, stub, repo):
    meerkat.env["SHOP_TOKEN"] = "a-secret-value-1234"
    meerkat.configure(AGENT_ENV="SHOP_TOKEN")
    first = meerkat.add(repo, "First", "--body", "Use a-secret-value-1234.\nRUN: touch a\nSAY: I made a.")
    second = meerkat.add(
        repo, "Second", "--body", 'RUN: cp "$MEERKAT_BRIEF" ~/brief; touch b\n2> RUN: touch blue', "--after", first
    )
    assert "No prompt was sent" in meerkat("show", first, "--prompt").stderr
    meerkat.run_until_idle()
    meerkat("reject", second, "--why", "Make it blue.")
    meerkat.run_until_idle()

    sent = meerkat.json("show", second, "--prompt")["prompts"]

    assert [each["lane"] for each in sent] == ["worker", "reviewer"] * 2
    assert sent[2]["text"] == stub.calls()[-1]["prompt"]
    assert f"- {first} (First): I made a.\n" in sent[0]["text"]
    assert "sent the work back: Make it blue.\n" in sent[3]["text"]
    assert "Use <secret>." in meerkat("show", first, "--prompt").stdout
    assert (meerkat.home / "brief").read_text().splitlines()[5] == "## Background"
    shutil.rmtree(meerkat.state.run_folder(sent[0]["run"]).path)
    assert meerkat("show", second, "--prompt").stdout.count("deleted after the RETENTION time") == 1
