"""From the records to each format, with no board and no other process."""

import json
import re
import time
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from loopstate.holds import EVERYTHING, PAUSED, Hold
from loopstate.job import Result, Tree
from supervisor.operations.report.gathering import CARDS_PER_GROUP
from supervisor.operations.report.markdown import render_markdown
from supervisor.operations.report.page import page_of
from supervisor.operations.report.text import render_text
from supervisor.web.report import render_html
from tests.support.repositories import commit_files, git

MARKUP = (
    "<script>x()</script> a | b `c` ``` [l](http://example.invalid) ![i](x) **b** _i_ ~~s~~ &amp; \\* {{ 7*7 }} é #"
)
LINES = f"First\n```\n# Heading\n| a | b |\n|---|---|\n</pre><img src=x>\n$ meerkat accept ALL\n{MARKUP}"
SECRET = "sk-<very>_secret*value"


class Document(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def markdown_as_html(page):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(render_markdown(page))


def text_of(report):
    return render_text(page_of(report))


@pytest.mark.parametrize("render", [render_html, markdown_as_html])
def test_what_a_card_says_makes_no_markup(night, render):
    def document(title, lines):
        night.job("A-1", title, Result.ASKED, reason=lines)
        night.job("A-2", title, Result.FAILED, reason=lines)
        night.job("A-3", title, review="approved")
        night.store.holds.place(Hold(EVERYTHING, PAUSED, title))
        report = night.report()
        report["cards"][2]["findings"] = lines
        report["cards"].append({**report["cards"][0], "group": "waiting", "identifier": title, "waiting": title})
        report["counts"]["waiting"] = 1
        return Document(render(page_of(report)))

    night.run("A-1")
    night.run("A-2")

    plain, marked = document("Plain", "One\nTwo"), document(f"{MARKUP}\n", LINES)

    assert marked.tags == plain.tags
    assert marked.text.count(MARKUP) == 10


def test_a_command_in_our_own_advice_is_set_as_code_in_html(night):
    report = night.report() | {"board": {"reachable": True, "error": None}}

    assert re.search(r"<code[^>]*>meerkat add [^<]+</code>", render_html(page_of(report)))


def test_a_bare_address_is_no_link_in_markdown(night):
    night.job("A-1", "See https://example.invalid, www.example.invalid or @someone about snake_case for $5")

    markdown = render_markdown(page_of(night.report()))

    assert r"See https\://example.invalid, www\.example.invalid or \@someone about snake_case for $5" in markdown


def test_a_terminal_is_not_steered_and_no_line_passes_for_a_command(night):
    night.job("A-1", "Red\x1b[31m\nalert\x07\u202e", Result.ASKED, reason=f"\x1b]0;title\x07{LINES}\r$ rm\u2028$ rm")
    night.run("A-1")

    text = text_of(night.report())

    assert all(line.isprintable() for line in text.split("\n"))
    assert re.findall(r"^\s*\$ (.*)", text, re.MULTILINE) == ["meerkat answer A-1 TEXT"]


def test_a_secret_is_in_no_format_even_where_a_title_is_cut(night, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    night.job("A-1", "x" * 190 + SECRET, Result.FAILED, reason=f"It failed.\nkey={SECRET}")
    night.run("A-1")

    report = night.report(AGENT_ENV="SHOP_API_KEY")

    outputs = [json.dumps(report), *(render(page_of(report)) for render in (render_text, render_markdown, render_html))]
    assert [output for output in outputs if "sk-" in output] == []
    assert "key=<secret>" in outputs[1]


def test_the_html_stands_alone(night):
    night.job("A-1", "Grüße")

    html = render_html(page_of(night.report()))

    assert "default-src 'none'" in html
    assert "prefers-color-scheme: dark" in html
    assert html.isascii()
    assert re.findall(r'<script|<link|src=|href="[^#]|url\(|@import', html) == []


@pytest.mark.parametrize(
    ("use", "on_card", "against_cap"),
    [
        ({}, "1,000 tokens, unpriced", "unpriced, so not counted against $50.00 (DAILY_BUDGET_USD)"),
        ({"cost_usd": 2}, "$2.00", "$2.00 of $50.00 (DAILY_BUDGET_USD)"),
        ({"cost_usd": 2, "is_estimate": True}, "$2.00 (estimated)", "$2.00 of $50.00 (DAILY_BUDGET_USD), estimated"),
        ({"cost_usd": 2, "is_notional": True}, "$2.00 (notional)", "$2.00 of $50.00 (DAILY_BUDGET_USD), notional"),
    ],
)
def test_a_cost_says_what_kind_it_is_and_is_never_zero(night, use, on_card, against_cap):
    night.job("A-1")
    night.run("A-1", input_tokens=1000, **use)

    text = text_of(night.report())

    assert f"5 min · {on_card}\n" in text
    assert f": {against_cap}\n" in f"{text}\n"
    assert "$0" not in text


def test_each_day_of_a_long_period_is_set_against_the_cap(night):
    now = time.time()
    for days in range(9):
        night.run("A-1", now - days * 86_400 - 1, now - days * 86_400, input_tokens=1000, cost_usd=9)
    night.store.ledger.record_sleep(now - 9000, 7200)

    page = page_of(night.report(since=0, DAILY_BUDGET_USD=10))

    assert "$81.00" in page.spent
    assert [(meter.share, meter.tone) for meter in page.meters] == [(0.9, "warn")] * 7
    assert "Days before the last 7 are left out" in page.remarks[0]
    assert "slept for 2 h" in page.remarks[1]


def test_a_long_list_keeps_the_periods_cards_and_says_what_is_left_out(night):
    with night.store.change():
        for number in range(CARDS_PER_GROUP + 10):
            night.job(f"A-{number}")
        night.job("Z-1", reason="\n".join(map(str, range(1000))))
        night.run("Z-1")

    report = night.report()

    assert (report["counts"]["review"], len(report["cards"])) == (CARDS_PER_GROUP + 11, CARDS_PER_GROUP)
    assert report["cards"][0]["identifier"] == "Z-1"
    assert "11 more left out" in text_of(report)
    assert "991 lines left out" in text_of(report)


def test_a_deleted_branch_or_repository_is_named_and_nothing_is_offered_to_accept(night, repo, tmp_path):
    start, head = git(repo, "rev-parse", "HEAD"), commit_files(repo, {"README.md": "a\nb\n"})
    git(repo, "branch", "lane/A-1")
    places = {"A-1": (repo, head), "A-2": (repo, head), "A-3": (repo, "0" * 40), "A-4": (tmp_path / "gone", head)}
    for card, (root, commit) in places.items():
        night.job(card, order={"repository": str(root)}, tree=Tree(card, start, commit))

    cards = night.report()["cards"]

    size = {"files": 1, "added": 2, "removed": 1}
    assert [(card["diff"], card["diff_fault"], card["commands"][1].split()[1]) for card in cards] == [
        (size, None, "accept"),
        (size, "branch is gone", "cancel"),
        (None, "branch cannot be read", "cancel"),
        (None, "repository is gone", "cancel"),
    ]


def test_an_accepted_card_needs_the_user_only_if_something_holds_it(night):
    night.job("A-1", accepted_by="me")
    night.job("A-2", accepted_by="me", reason="It comes after A-0, which was cancelled.")
    night.run("A-1")

    assert {card["identifier"]: card["group"] for card in night.report()["cards"]} == {
        "A-1": "unfinished",
        "A-2": "review",
    }


def test_with_the_board_out_of_reach_no_claim_is_made_about_its_cards(night):
    text = text_of(night.report())

    assert "! The board is out of reach" in text
    assert "nothing is queued" not in text
