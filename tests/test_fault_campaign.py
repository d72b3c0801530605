import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.faults.tally import Card, tally

DELIVERED = Card("in_review", reports=1)
FINISHED = "start A-1 first\nfinish A-1 first\n"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a system program's environment may be hidden")
def test_a_short_campaign_loses_and_repeats_nothing(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.faults", "--cards=40", "--kills=15", "--time-limit=150"],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    figures = {name: int(count) for name, count in re.findall(r"^([a-z ]+?) +(\d+)", done.stdout, re.MULTILINE)}
    zeros = ("cards lost", "cards with two live agents", "finished runs repeated", "processes left")
    assert [figures[name] for name in zeros] == [0, 0, 0, 0]
    assert (figures["cards"], figures["kills"], figures["outages"]) == (40, 15, 2)
    assert re.search(r"board [1-9]\d*, keeper [1-9]\d*, stalled keeper [1-9]\d*, supervisor [1-9]", done.stdout)
    assert not list(tmp_path.glob("meerkat-faults-*"))


def test_a_run_that_gave_no_result_may_be_resumed():
    records = "start A-1 first\nresume A-1 second\nunheard A-1 second\nresume A-1 third\nfinish A-1 third\n"
    result = tally(["A-1"], {"A-1": DELIVERED}, records, [])
    assert result.is_clean
    assert result.events["unheard"] == 1


@pytest.mark.parametrize(
    ("card", "records", "left", "fault"),
    [
        (None, FINISHED, [], "cards lost"),
        (Card("blocked", reports=1), FINISHED, [], "cards lost"),
        (Card("in_review", reports=0), FINISHED, [], "cards lost"),
        (Card("in_review", reports=2), FINISHED, [], "cards lost"),
        (DELIVERED, "start A-1 first\nunheard A-1 first\n", [], "cards lost"),
        (DELIVERED, "start A-1 other\noverlap A-1 first\n" + FINISHED, [], "cards with two live agents"),
        (DELIVERED, FINISHED + "resume A-1 second\n", [], "finished runs repeated"),
        (DELIVERED, FINISHED + "start A-1 second\nfinish A-1 second\n", [], "finished runs repeated"),
        (DELIVERED, FINISHED, ["7: sleep 3600"], "processes left"),
    ],
)
def test_doctored_records_count_as_faults(card, records, left, fault):
    result = tally(["A-1"], {"A-1": card} if card else {}, records, left)
    assert {name: len(cases) for name, cases in result.faults.items() if cases} == {fault: 1}
    assert not result.is_clean
