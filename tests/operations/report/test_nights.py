"""Real nights: a supervisor, a board, git and stand-in agents."""

import json
import signal
import subprocess
import sys
import time

import pytest

from loopstate.job import Result
from supervisor.cli.main import main
from supervisor.foundation.transport.client import PAGE_SIZE
from supervisor.operations.report import survey
from supervisor.operations.report.page import page_of
from supervisor.operations.report.text import render_text
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually

ASKS = 'RUN: for brief in .meerkat/*/; do echo "Red or blue?" > $brief/question.md; done'
APPROVED = "RUN: seq 3 > new.txt\nSPEND: 1\nR> TELL: printf 'VERDICT: APPROVE\\nWell tested.'"


@pytest.fixture
def summaries(meerkat, home):
    file = home / "alerts"
    file.touch()
    meerkat.configure(NOTIFY=f"cat >> {file}")

    def read():
        alerts = map(json.loads, file.read_text().split("\n")[:-1])
        return [alert["message"] for alert in alerts if alert["type"] in ("idle", "hours")]

    return read


def test_a_night_is_summed_up_once_and_reported_with_the_supervisor_down(meerkat, home, stub, repo, summaries, night):
    install_stub(home, "codex")
    good = meerkat.add(repo, "Good", "--body", APPROVED, "--verify", "true")
    asking = meerkat.post("shop", description=ASKS)
    failing = meerkat.post("shop", meta={"run": "touch x", "verify": ["true", "false"]})
    landed = meerkat.post("shop", meta={"run": "echo > README.md"}, acceptance_mode="auto")
    stuck = meerkat.add(repo, "Stuck", "--after", failing)

    meerkat.run_until_idle()

    [summary] = summaries()
    assert summary.splitlines()[:2] == [
        "No card in the queue can start.",
        f"Needs you: 1 to answer ({asking}), 1 blocked ({failing}), 1 to review ({good}).",
    ]
    assert "1 done, 1 did not run" in summary
    cards = {card["identifier"]: card for card in meerkat.json("report")["cards"]}
    assert list(cards) == [asking, failing, good, landed, stuck]
    assert cards[failing]["checks"] == {"outcome": "failed", "passed": 1, "total": 2}
    assert (cards[good]["verdict"], cards[good]["findings"]) == ("approved", "Well tested.")
    assert (cards[landed]["diff"], cards[landed]["diff_fault"]) == ({"files": 1, "added": 1, "removed": 1}, None)
    assert cards[landed]["verdict"] is None
    text = meerkat("report").stdout
    assert f"lane/{good} · 1 file, +3 −0 · 1 check passed · review approved" in text
    assert f"│ It asks: Red or blue?\n    $ meerkat answer {asking} TEXT" in text
    assert f"It comes after {failing}, which is blocked.\n    {stuck}  Stuck" in text
    later = night.report(since=time.time())
    assert [card["identifier"] for card in later["cards"]] == [asking, failing, good, stuck]


def test_a_queue_that_cannot_start_is_the_news_and_so_is_a_deliverys_note(meerkat, repo, summaries):
    meerkat("project", "add", repo, "--verify", "false")
    meerkat.add(repo, "Lands", "--run", "touch a", "--verify", "echo fixed > README.md", "--accept", "off")
    meerkat.add(repo, "Held", "--run", "true")

    meerkat.run_until_idle()

    report = meerkat("report").stdout
    assert "Queued cards cannot start." in report
    assert "The checks changed tracked files." in report
    assert "Queued cards cannot start: Project shop already fails" in summaries()[-1]
    assert "No card needs you" not in report + summaries()[-1]


def test_the_end_of_hours_is_told_on_time_and_once_across_a_restart(meerkat, home, folder, summaries):
    card = meerkat.add(folder, "Long", "--run", "until test -e ~/go; do sleep 0.05; done")
    meerkat.start()
    eventually(lambda: meerkat.runs(card))
    meerkat.kill(signal.SIGTERM)
    # A time zone in which 06:00 comes just after the passes that a start brings with it.
    closes_at = int(time.time()) + 6
    meerkat.env["TZ"] = time.strftime("ZZZ-%H:%M:%S", time.gmtime(6 * 3600 - closes_at % 86_400 + 86_400))
    meerkat.configure(HOURS="22:00-06:00", CONTINUE_INTERVAL="1h")

    meerkat.start()

    [summary] = eventually(summaries, timeout=20)
    assert time.time() >= closes_at
    assert summary.startswith("HOURS (22:00-06:00) has ended.")
    assert "1 unfinished" in summary
    meerkat.kill(signal.SIGTERM)
    (home / "go").touch()
    meerkat.run_until_idle()
    # By key, since a supervisor that ends in the middle of a delivery leaves it to be made again.
    assert len({json.loads(line)["key"] for line in (home / "alerts").read_text().splitlines()}) == 2
    assert summaries()[-1].startswith("The queue is empty.")


@pytest.mark.parametrize("at_a_glance", [1, 2, 200])  # every card is read; those that ran are asked for; the default
def test_a_large_group_is_counted_exactly(meerkat, night, monkeypatch, at_a_glance):
    assert "Nothing ran, and nothing is queued." in meerkat("report").stdout
    meerkat.api("PUT", "/projects/shop", {"name": "Shop"})
    cards = {title: meerkat.task(meerkat.post("shop", title))["id"] for title in "abcdefg"}
    for title, status in (("e", "canceled"), ("f", "canceled"), ("g", "backlog")):
        meerkat.api("POST", f"/tasks/{cards[title]}/move", {"to": status})
    for title in "de":
        night.job(cards[title], result=Result.DROPPED)
        night.run(cards[title])
    for _ in range(PAGE_SIZE):
        meerkat.post("shop", "later")
    monkeypatch.setattr(survey, "AT_A_GLANCE", at_a_glance)

    report = night.report()

    listed = [(card["title"], card["group"]) for card in report["cards"]]
    assert listed[:3] == [("d", "unfinished"), ("e", "cancelled"), ("a", "waiting")]
    text = render_text(page_of(report))
    assert "1 unfinished · 1 cancelled · 203 did not run" in text
    assert f"{205 - len(listed)} more left out. List them with: meerkat status --all" in text


def test_a_taskpanel_board_is_counted_exactly_too(meerkat, taskd, folder):
    meerkat.env["TASKD_URL"] = taskd.url
    meerkat("import", "-", cwd=folder, stdin="".join(f"- [ ] Card {number}\n" for number in range(PAGE_SIZE + 1)))

    assert meerkat.json("report")["counts"]["waiting"] == PAGE_SIZE + 1


def test_the_verdict_is_that_of_the_round_that_the_card_is_in(meerkat, home, stub, repo):
    install_stub(home, "codex")
    card = meerkat.add(repo, "Good", "--body", f"{APPROVED}\n2> RUN: seq 4 > new.txt", "--verify", "true")
    meerkat.run_until_idle()
    meerkat("edit", card, "--body", "R> TELL: printf 'VERDICT: APPROVE\\nBetter now.'")
    meerkat("reject", card, "--why", "One more line")
    meerkat.run_until_idle()
    meerkat("accept", card)

    [reported] = meerkat.json("report")["cards"]

    assert (reported["group"], reported["findings"]) == ("done", "Better now.")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--format", "html"], 0, "<!doctype html>"),
        (["--format", "markdown", "--since", "12h"], 0, "# Meerkat report"),
        (["--format", "json"], 0, '"reachable": false'),
        (["--since", "soon"], 2, "--since cannot read 'soon'"),
        (["--json", "--format", "html"], 2, "Leave one out"),
    ],
)
def test_the_command_gives_each_format_and_makes_no_state(meerkat, monkeypatch, capsys, arguments, code, words):
    monkeypatch.setenv("TASKD_PORT", "0")
    monkeypatch.setenv("TASKD_NO_AUTOSTART", "1")

    assert main(["report", *arguments]) == code

    assert words in capsys.readouterr()[bool(code)]
    assert not meerkat.state.path.exists()


def test_the_summary_costs_the_supervisor_no_template_engine():
    modules = "supervisor.cli.hosting.wiring, supervisor.operations.report.summary"
    program = f"import sys, {modules}; print('jinja2' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-I", "-c", program], text=True) == "False\n"


def test_a_card_whose_review_cannot_start_is_counted_as_needing_the_user(meerkat, home, stub, repo, summaries):
    card = meerkat.add(repo, "Write", "--body", f"RUN: touch new; rm {home}/bin/claude", "--accept", "auto")

    meerkat.run_until_idle()

    assert "No card needs you" not in meerkat("report").stdout
    assert [(each["identifier"], each["needs_user"]) for each in meerkat.json("report")["cards"]] == [(card, True)]
    assert any(line.startswith("Needs you: 1 ") and card in line for line in summaries()[-1].splitlines())
