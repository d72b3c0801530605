"""An error that no step foresaw."""

import os
import subprocess
import sys

import pytest

BROKEN_SUPERVISOR = """
import runpy, sys
from supervisor.loop.jobs import worktree

sound = getattr(worktree, name := sys.argv.pop(1))

async def broken(tools, job, *rest):
    if job.spec.card.title == "Unlucky":
        raise KeyError("boom")
    return await sound(tools, job, *rest)

setattr(worktree, name, broken)
runpy.run_module("supervisor", run_name="__main__")
"""


@pytest.mark.parametrize(("function", "runs"), [("make_ready", 0), ("note_work_files", 1)], ids=["before", "after"])
def test_the_card_says_so_and_frees_its_slot_and_doctor_fails(meerkat, repo, function, runs):
    meerkat.configure(MAX_CONCURRENCY=1)
    unlucky, other = (meerkat.add(repo, title, "--run", "touch new") for title in ("Unlucky", "Other"))

    argv = [sys.executable, "-I", "-c", BROKEN_SUPERVISOR, function, "run", "--until-idle"]
    subprocess.run(argv, env=os.environ | meerkat.env, check=True, capture_output=True)

    shown = meerkat.show(unlucky)
    assert (shown["wait"]["code"], shown["needs_user"], len(shown["runs"])) == ("internal_error", True, runs)
    assert "KeyError: 'boom'" in shown["waiting"]
    assert meerkat.status_of(other) == "in_review"
    failures = [each for each in meerkat.json("doctor", expect=1)["findings"] if each["check"] == "faults"]
    assert [(each["level"], unlucky in each["message"]) for each in failures] == [("fail", True)]

    meerkat("retry", unlucky)
    meerkat.run_until_idle()
    assert meerkat.status_of(unlucky) == "in_review"
