"""What on a forge counts as a request, and what Meerkat writes there."""

import pytest

from loopstate.pull_requests import Ci
from supervisor.forges import feedback, wording
from supervisor.forges.following import CI_DEADLINE, judge_ci
from supervisor.forges.forge import Comment, LineComment, Review, Stance

LINE = (LineComment(7, "mate", "Rename it.", "a.py", "+x = 1"),)
ASKS = Review(1, "mate", Stance.ASKS_FOR_CHANGES, "Add a test.")
APPROVES = Review(2, "mate", Stance.APPROVES, "Nice.")


@pytest.mark.parametrize(
    ("reviews", "keys", "objectors"),
    [
        ([ASKS], ["review:1"], ("mate",)),
        ([ASKS, APPROVES], [], ()),
        ([APPROVES, ASKS], ["review:1"], ("mate",)),
        ([ASKS, Review(2, "owner", Stance.APPROVES, "")], ["review:1"], ("mate",)),
        ([ASKS, Review(2, "mate", Stance.COMMENTS, "Hm.")], ["review:1"], ("mate",)),
        ([Review(1, "mate", Stance.ASKS_FOR_CHANGES, "", LINE)], ["line:7"], ("mate",)),
        ([Review(1, "mate", Stance.COMMENTS, "", LINE)], ["line:7"], ()),
        ([Review(1, "mate", Stance.APPROVES, "", LINE)], [], ()),
        ([Review(1, "mate", Stance.APPROVES, "/meerkat Rename it.")], ["review:1"], ()),
        ([Review(1, "mate", Stance.DISMISSED, "Add a test.", LINE)], [], ()),
    ],
)
def test_which_reviews_ask_for_something(reviews, keys, objectors):
    assert ([each.key for each in feedback.from_people(reviews, [])], feedback.objectors(reviews)) == (keys, objectors)


@pytest.mark.parametrize(
    ("body", "asks"),
    [("/meerkat Go.", "Go."), ("\r\n/Meerkat: Go.", "Go."), ("/meerkats Go.", None), ("> /meerkat Go.", None)],
)
def test_a_comment_counts_only_if_it_begins_with_our_name(body, asks):
    found = [each.text.splitlines()[-1].strip() for each in feedback.from_people([], [Comment(1, "mate", body)])]

    assert found == ([asks] if asks else [])


@pytest.mark.parametrize(
    ("reported", "age", "expected"),
    [
        (Ci.PASSED, 5, (Ci.PENDING, False)),
        (Ci.PASSED, 61, (Ci.PASSED, False)),
        (Ci.FAILED, 0, (Ci.FAILED, False)),
        (Ci.NONE, 299, (Ci.NONE, False)),
        (Ci.NONE, 301, (Ci.NONE, True)),
        (Ci.PENDING, 301, (Ci.PENDING, False)),
        (Ci.PENDING, CI_DEADLINE + 1, (Ci.PENDING, True)),
    ],
)
def test_ci_is_neither_trusted_too_early_nor_awaited_for_ever(reported, age, expected):
    assert judge_ci(reported, age, 60) == expected


def test_an_agents_words_cannot_leave_their_code_block():
    assert wording.quoted("```\nCloses #1 @all") == "````text\n```\nCloses #1 @all\n````"


def test_a_claim_is_read_only_from_the_start_of_a_comment():
    claim = wording.Claim.of("loop", "shop", 4)

    assert [wording.Claim.read(start + claim.marker) for start in ("", "> ")] == [claim, None]
    assert claim != wording.Claim.of("loop", "other", 4)
