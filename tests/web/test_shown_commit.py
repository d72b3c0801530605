"""A card's page accepts the commit that it drew, and says of that commit what the other views say."""

import html
import re

from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually


def page_of(client, card):
    return html.unescape(client.get(f"/cards/{card}").text)


def drawn(page):
    return re.search(r'name="at" value="(\w+)"', page)[1]


def test_accept_is_refused_if_the_branch_has_moved_since_the_page_was_drawn(meerkat, signed_in, repo):
    card = meerkat.add(repo, "Write", "--run", "touch new", "--verify", "true")
    meerkat.reaches(card, "in_review")
    before = page_of(signed_in, card)
    later = commit_files(repo / ".worktrees" / card, {"late": "x"}, "Slip it in")

    refused = signed_in.post(f"/cards/{card}/accept", data={"at": drawn(before)})

    assert (refused.is_success, f"has gained {later[:10]} Slip it in" in refused.text) == (False, True)
    after = page_of(signed_in, card)
    assert ("checks pass" in before, "checks pass" in after, "branch has moved" in after) == (True, False, True)
    assert signed_in.post(f"/cards/{card}/accept", data={"at": drawn(after)}).is_success
    meerkat.reaches(card, "done")
    assert git(repo, "rev-parse", "main") == later


def test_the_page_counts_what_the_report_counts_in_a_long_diff_with_a_file_that_became_a_link(meerkat, signed_in, repo):
    script = "for n in $(seq 350); do echo $n > f$n; done; ln -sf f1 README.md"
    card = meerkat.add(repo, "Write", "--run", script)
    meerkat.reaches(card, "in_review")

    page, [reported] = page_of(signed_in, card), meerkat.json("report")["cards"]

    assert reported["diff"] == {"files": 351, "added": 351, "removed": 1}
    assert re.search(r"351 files</span>\s*<span class=\"size\"><ins>\+351</ins> <del>−1<", page)
    assert (page.count("<code>README.md</code>"), "now a link" in page) == (1, True)


def test_a_script_that_is_cancelled_was_stopped_in_every_view(meerkat, signed_in, repo, tmp_path):
    card = meerkat.add(repo, "Wait", "--run", f"touch {tmp_path}/began; sleep 600")
    eventually((tmp_path / "began").exists)

    meerkat("cancel", card)

    eventually(lambda: not meerkat.job(card).is_active)
    shown, [reported], page = meerkat.show(card), meerkat.json("report")["cards"], page_of(signed_in, card)
    assert ([run["outcome"] for run in shown["runs"]], reported["group"]) == (["stopped"], "cancelled")
    assert (shown["phase"], reported["checks"], ">stopped<" in page, ">running<" in page) == (None, None, True, False)


def test_a_stale_page_does_nothing_and_still_unfolds_its_own_commit(meerkat, signed_in, repo):
    card = meerkat.add(
        repo, "Write", "--run", "test -e ~/ran && echo second > a.lock || echo first > a.lock; touch ~/ran"
    )
    meerkat.reaches(card, "in_review")
    before = page_of(signed_in, card)
    meerkat("reject", card, "--why", "Again.")
    eventually(lambda: (shown := meerkat.show(card))["round"] == 2 and shown["can_accept"])

    form = {"round": "1", "at": drawn(before), "text": "No.", f"card:{card}": drawn(before)}
    paths = ("/accept", *(f"/cards/{card}/{action}" for action in ("accept", "reject", "cancel")))

    assert [signed_in.post(path, data=form).is_success for path in paths] == [False] * 4
    assert "+first" in signed_in.get(re.search(r'data-more="([^"]+)"', before)[1]).text
    assert (meerkat.show(card)["round"], meerkat.show(card)["stage"], meerkat.status_of(card)) == (2, None, "in_review")
