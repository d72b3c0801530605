"""The dashboard as a user meets it, in Chromium."""

import os
import signal
import subprocess

from playwright.sync_api import expect

from tests.support.meerkat import COMMAND
from tests.support.waiting import eventually
from tests.web.conftest import link_of

HOSTILE = "<img src=x onerror=alert(1)> & {{ 7 * 7 }}"


def test_a_card_is_added_watched_read_and_accepted(meerkat, repo, stub, page, tmp_path):
    meerkat.start()
    page.goto(link_of(meerkat))
    go_on = tmp_path / "go-on"

    page.get_by_role("link", name="Add the first card").click()
    page.get_by_label("Title").fill(HOSTILE)
    steps = [f"SAY: first {HOSTILE}", f"AWAIT: {go_on}", f"RUN: echo '{HOSTILE}' > greeting.txt", "SAY: all done"]
    page.get_by_label("Description").fill("\n".join(steps))
    page.get_by_label("Folder", exact=True).fill(str(repo))
    page.get_by_text("More options").click()
    page.get_by_label("Checks, one command").fill("test -s greeting.txt")
    page.get_by_role("button", name="Queue the card").click()
    expect(page.locator("#proposal")).to_contain_text("Would register project shop")
    assert meerkat.json("status")["cards"] == []
    page.get_by_role("button", name="Queue the card").click()

    transcript = page.get_by_role("log")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(transcript).to_contain_text(f"first {HOSTILE}")
    assert "all done" not in transcript.inner_text()
    go_on.touch()
    expect(transcript).to_contain_text("all done")
    expect(page.locator("#diff summary")).to_contain_text("greeting.txt")
    expect(page.locator("#diff .added span")).to_have_text(f"+{HOSTILE}")
    expect(page.locator("#verdict")).to_contain_text("test -s greeting.txtpassed")

    page.get_by_role("button", name="Accept and merge").click()

    expect(page.locator("#status")).to_have_text("Done")
    assert (repo / "greeting.txt").read_text() == f"{HOSTILE}\n"
    assert transcript.inner_text().count("all done") == 1
    assert page.locator("img").count() == 0
    assert page.errors == []


def test_the_page_says_that_it_is_cut_off_and_comes_back_with_what_was_typed(meerkat, repo, page):
    card = meerkat.add(repo, "Write", "--run", "date >> ~/runs; cp ~/runs log.txt")
    meerkat.start()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(link_of(meerkat))
    expect(page.get_by_role("heading", level=1)).to_have_text("1 card needs you")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.get_by_label("what must change").fill("Once more")

    meerkat.kill()
    expect(page.get_by_role("alert").first).to_contain_text("Connection lost")
    meerkat.start()
    expect(page.locator("#offline")).to_be_hidden()
    page.keyboard.press("Control+Enter")

    expect(page.locator("#diff .added")).to_have_count(2)
    assert "Once more" in [comment["body"] for comment in meerkat.show(card)["comments"]]
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_with_no_supervisor_open_serves_a_huge_diff_in_pieces_and_lands_it(meerkat, repo, page):
    card = meerkat.add(repo, "Count", "--run", "seq 50000 > numbers.txt; yes 0123456789 | head -c 50000000; echo end")
    meerkat.run_until_idle()
    command, env = [*COMMAND, "open", card.lower()], {**os.environ, **meerkat.env}

    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as alone:
        try:
            page.goto(alone.stdout.readline())
            expect(page.get_by_role("log")).to_contain_text("end")
            assert page.locator("#transcript div").count() <= 2000
            assert page.locator("#diff .added").count() == 0
            page.locator("#diff summary").click()
            page.get_by_role("button", name="49,001 lines left").click()
            expect(page.locator("#diff .added").last).to_have_text("1999+1999")
            page.get_by_role("button", name="Accept and merge").click()
            expect(page.locator("#status")).to_have_text("Done")
            expect(page.locator("#controls")).to_contain_text("Stopped")
            assert page.errors == []
        finally:
            alone.send_signal(signal.SIGINT)
        assert "Traceback" not in alone.communicate()[1]
    assert (repo / "numbers.txt").exists()


def test_a_card_that_asks_for_an_unknown_agent_takes_no_answer(meerkat, repo, signed_in):
    project = meerkat.task(meerkat.add(repo, "First", "--run", "true"))["project_id"]
    card = meerkat.post(project, status="todo", meta={"agent_kind": "nobody"})

    eventually(lambda: "It asks for the agent" in signed_in.get(f"/cards/{card}").text)

    assert "Your answer" not in signed_in.get(f"/cards/{card}").text


def test_n_starts_at_the_overview_and_goes_on_past_a_card_that_was_dealt_with(meerkat, repo, page):
    for name in "abc":
        meerkat.add(repo, name, "--run", f"date > {name}")
    meerkat.start()
    page.goto(link_of(meerkat))
    expect(page.get_by_role("heading", level=1)).to_have_text("3 cards need you")
    skipped, accepted, last = page.locator("#cards .id").all_inner_texts()

    for card in (skipped, accepted):
        page.keyboard.press("n")
        page.wait_for_url(f"**/{card}")
    page.get_by_role("button", name="Accept and merge").click()
    expect(page.locator("#status")).to_have_text("Done")
    page.keyboard.press("n")

    page.wait_for_url(f"**/{last}")
