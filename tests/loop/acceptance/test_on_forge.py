"""Whether proposed work is pushed, sent back or merged."""

from dataclasses import replace

import pytest

from loopstate.lifecycle.record import CardWarning, Tries
from loopstate.lifecycle.states import Accepted, Delivery, Proposed, Return, ReviewState
from loopstate.lifecycle.transitions import Deferred, WorkProposed
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.pull_requests import Cause, Ci, Feedback, PullRequest, PullState, Refusal
from supervisor.foundation.card import Card
from supervisor.loop.acceptance import on_forge
from supervisor.loop.acceptance.observed import Observed, OnForge
from supervisor.loop.acceptance.on_forge import BringUpToDate, MergeOnForge, Publish
from tests.support.jobs import DELIVERY, job_in, loop_settings, with_spec

SENT = {"pushed": DELIVERY, "round": 1, "wanted_base": "main"}
GREEN = PullRequest("A-1", "shop", True, **SENT, state=PullState.OPEN, base="main", head="tip", ci=Ci.PASSED)
HOLDS, RED = CardWarning("x", "Look.", holds=True), (Feedback("ci:tip", Cause.CI, "It fails."),)
BEFORE = [Card("B-1", "B-1", status="in_review")]


def outcome(mode="auto", *, by=None, state=None, job=None, warning=None, pull=(), forge=None, after=(), **observed):
    state = Proposed(**{"delivery": DELIVERY, "by": by, "verdict": ReviewState.APPROVED} | (state or {}))
    job, card = job_in(state, **job or {}), Card("A-1", "A-1", status="in_review", acceptance_mode=mode)
    job = with_spec(job.with_warnings(warning) if warning else job, predecessors=after)
    seen = Observed(job, card, pull=None if pull is None else replace(GREEN, **dict(pull)), **observed)
    action = on_forge.follow(seen, replace(OnForge("main", "target", "main"), **forge or {}), card, loop_settings())
    return action.wait.code if isinstance(action, Deferred) else getattr(action, "purpose", action and type(action))


CASES = {
    "new work is pushed": ({"pull": None}, Publish),
    "so is a later round's": ({"job": {"round": 2}}, Publish),
    "a changed base is sent": ({"forge": {"base": "lane/B-1"}}, Publish),
    "nothing is sent twice": ({"pull": None, "forge": {"has_unsent": True}}, None),
    "the user's commits are not published": ({"pull": None, "forge": {"has_users_commits": True}}, "unpushed_base"),
    "an unpushed start is left behind": ({"pull": None, "forge": {"has_foreign_start": True}}, BringUpToDate),
    "so is one that the base has lost": ({"by": "owner", "forge": {"has_foreign_start": True}}, BringUpToDate),
    "and a predecessor that is done but not merged": (
        {"after": ("earlier",), "forge": {"has_foreign_start": True}},
        BringUpToDate,
    ),
    "one that the user has yet to push is waited for": (
        {"after": ("earlier",), "pull": None, "forge": {"has_foreign_start": True, "has_users_commits": True}},
        "unpushed_base",
    ),
    "a person's commits are not pushed over": ({"pull": None, "forge": {"lacks_others_commits": True}}, BringUpToDate),
    "green and approved merges": ({}, MergeOnForge),
    "off needs no verdict": ({"mode": "off", "state": {"verdict": None}}, MergeOnForge),
    "auto needs one": ({"state": {"verdict": None}}, "pull_request"),
    "human waits": ({"mode": "human"}, "pull_request"),
    "a human overrules red CI": ({"by": "owner", "pull": {"ci": Ci.FAILED}}, MergeOnForge),
    "but accepts one commit only": ({"by": "owner", "pull": {"head": "other"}}, "pull_request"),
    "and one base only": ({"by": "owner", "pull": {"base": "release"}}, "pull_request"),
    "auto takes no commit that a person added": (
        {"state": {"accepted": Delivery("base", "more")}, "pull": {"pushed": Delivery("base", "more"), "head": "more"}},
        "pull_request",
    ),
    "absent CI is waited for": ({"pull": {"ci": Ci.NONE}}, "ci"),
    "and then left to the user": ({"pull": {"ci": Ci.NONE, "is_ci_late": True}}, "pull_request"),
    "so is an objection": ({"pull": {"objectors": ("mate",)}}, "pull_request"),
    "and a warning that holds": ({"warning": HOLDS}, "pull_request"),
    "feedback starts a round": ({"pull": {"feedback": RED}}, Return.REWORK),
    "until the rounds are used up": ({"pull": {"feedback": RED}, "job": {"tries": Tries(rejections=9)}}, Return.BLOCK),
    "a script cannot mend its CI": ({"pull": {"feedback": RED}, "job": {"script": "make"}}, Return.BLOCK),
    "a refusal is shown": ({"pull": {"refusal": Refusal("No.", 9)}}, "merge_refused"),
    "a branch that is behind catches up": ({"pull": {"refusal": Refusal("No.", 9, True)}}, BringUpToDate),
    "a fault is shown": ({"pull": {"fault": Wait.of(WaitCode.FORGE_UNAVAILABLE, "Down.")}}, "forge_unavailable"),
    "a stack merges in order": ({"by": "owner", "unlanded_predecessors": BEFORE}, "lands_after"),
    "a squashed predecessor means a replay": ({"was_squashed": True}, BringUpToDate),
    "an ended one is left to its ending": ({"pull": {"state": PullState.MERGED}, "was_squashed": True}, None),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_the_next_action(given, expected):
    assert outcome(**given) == expected


@pytest.mark.parametrize(
    ("by", "warnings", "pull", "expected"),
    [
        (None, (), None, WorkProposed(None)),
        ("owner", (), None, WorkProposed("owner")),
        (None, (HOLDS,), None, None),
        ("owner", (HOLDS,), None, WorkProposed(None)),
        ("owner", (HOLDS,), GREEN, WorkProposed("owner")),
    ],
)
def test_an_acceptance_of_held_work_is_spent_on_its_push(by, warnings, pull, expected):
    job = job_in(Accepted(delivery=DELIVERY, by=by)).with_warnings(*warnings)

    assert on_forge.propose(Observed(job, None, pull=pull)) == expected
