import sys

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor.cli.output.cards import fit_status, render_patch, render_stat, render_status, table
from supervisor.cli.output.style import Painted, cells, crop, draw, shorten


def status(limit=None, title="Do it", dashboard=None, **counts):
    facts = {"title": title, "phase": None, "checked": None, "waiting": "It waits."}
    return {
        "supervisor": {"running": True, "pid": 1},
        "board": {"url": "http://127.0.0.1:1", "reachable": True},
        "dashboard_url": dashboard,
        "spend": {"tokens": 0},
        "holds": [],
        "slept_seconds": 0,
        "legacy": None,
        "counts": counts,
        "cards": [
            {"identifier": f"{name}-{number}", "status": name, **facts}
            for name, total in counts.items()
            for number in range(total)[:limit]
        ],
    }


def plain(lines):
    return draw(lines, colour=False)


def test_a_status_whose_list_is_cut_says_how_many_more_there_are():
    text = plain(render_status(status(limit=50, blocked=2, todo=10_000, done=70), everything=False))

    assert text.endswith("\n… and 9,950 more todo; see them with --all\n\n2 blocked, 10,000 todo, 70 done")
    assert text.count("more") == 1


def test_the_dashboard_is_named_only_while_there_is_one():
    assert "Dashboard" not in plain(render_status(status(), False))
    assert "Dashboard   http://x; open it with: meerkat open" in plain(
        render_status(status(dashboard="http://x"), False)
    )


@pytest.mark.parametrize(("counts", "is_said"), [({}, True), ({"done": 3}, True), ({"done": 3, "todo": 1}, False)])
def test_with_nothing_queued_status_says_what_to_do_next(counts, is_said):
    assert ("meerkat add" in plain(render_status(status(**counts), False))) == is_said


@pytest.mark.parametrize("height", [0, 1, 5, 12, 40])
def test_a_fitted_status_is_never_taller_than_the_window(height):
    assert height - 2 <= len(fit_status(status(blocked=30, in_progress=3, todo=500), False, height)) <= height


def test_a_long_list_does_not_push_the_running_cards_out_of_the_window():
    text = plain(fit_status(status(in_review=200, in_progress=3, todo=10_000), False, 23))

    assert "in_progress-2" in text
    assert text.count("in_review-") > text.count("todo-") > 0
    assert text.endswith("more todo\n\n200 in_review, 3 in_progress, 10,000 todo")


@pytest.mark.parametrize(
    ("text", "width"),
    [("shop", 4), ("商店", 4), ("e\u0301", 1), ("🎉", 2), ("❤️", 2), ("👍🏽", 2), ("👩‍💻", 2), ("🇳🇿", 2)],
)
def test_columns_line_up_whatever_the_width_of_a_character(text, width):
    assert table([(text, "|"), ("123456", "|")]) == [f"{text}{' ' * (8 - width)}|", "123456  |"]


@pytest.mark.parametrize("glyph", ["商", "👩‍💻", "🇳🇿", "👍🏽"])
def test_shortening_never_splits_a_character(glyph):
    assert shorten(glyph * 3, 4) == f"{glyph}…"


def test_a_status_with_ascii_titles_does_not_import_wcwidth(monkeypatch):
    monkeypatch.setitem(sys.modules, "wcwidth", None)

    assert "long…" in plain(render_status(status(limit=1, title="long " * 30, todo=2), False))


TEXTS = st.lists(st.sampled_from(["\x1b", "[31m", "\x1b[2J", "\x9b", "\x07", "\n", "\t", "商", "❤️", "a"])).map("".join)


@given(TEXTS, TEXTS, st.integers(1, 20))
def test_a_cropped_line_is_one_row(first, second, width):
    row = plain([crop((first, Painted(second, "red")), width)])

    assert cells(row) <= width
    assert row.isprintable()


@given(TEXTS)
def test_a_title_brings_no_escape_code_of_its_own(title):
    def coloured(title):
        return draw(render_status(status(blocked=1, title=title), False), colour=True)

    assert coloured(title).count("\x1b") == coloured("plain").count("\x1b") > 0


def test_a_patch_is_coloured_by_what_each_line_is():
    patch = "diff --git a/f b/f\n--- a/f\n@@ -1 +1 @@\n--- gone\r\n+\x1b[2Jnew\n same\n"

    assert draw(render_patch(patch), colour=True).split("\n") == [
        click.style("diff --git a/f b/f", bold=True),
        click.style("--- a/f", bold=True),
        click.style("@@ -1 +1 @@", fg="cyan"),
        click.style("--- gone", fg="red"),
        click.style("+new", fg="green"),
        " same",
    ]


def test_only_the_bars_of_a_stat_are_coloured():
    stat = " c++ | 3 ++-\n 1 file changed, 2 insertions(+)\n"
    bar = click.style("++", fg="green") + click.style("-", fg="red")

    assert draw(render_stat(stat), colour=True) == f" c++ | 3 {bar}\n 1 file changed, 2 insertions(+)"
