"""A morning's review, in Chromium."""

import base64
import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.real_agents import TOOLS
from tests.support.repositories import commit_files, git, make_repository
from tests.support.waiting import eventually, missing
from tests.web.conftest import link_of

SCREENSHOTS = os.environ.get("MEERKAT_TEST_SCREENSHOTS")  # a folder
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
CODE = "".join(
    f'def price_{each}(cents):\n    """In cents."""\n    return round(cents * {each}, 2)  # tax\n\n'
    for each in range(40)
)


def test_find_comment_send_back_read_the_second_round_and_accept(meerkat, repo, stub, page, tmp_path):
    commit_files(repo, {"prices.py": CODE})
    steps = "RUN: sed -i.bak 's/cents . 20,/cents * 21,/' prices.py; rm *.bak; echo 'x = 1' > new.py"
    steps += "\n2> RUN: echo 'x = 2' > new.py"
    card, _ = meerkat.add(repo, "Round prices", "--body", steps), meerkat.add(repo, "Other", "--run", "touch a")
    meerkat.add(make_repository(tmp_path / "blog"), "Round corners", "--run", "touch b")
    meerkat.run_until_idle()
    meerkat.start()
    page.goto(link_of(meerkat))

    page.get_by_label("Project").select_option("shop")
    expect(page.locator(".cards .project")).to_have_text(["shop", "shop"])
    page.locator("h1").click()
    page.keyboard.type("/round")
    expect(page.locator(".cards .id")).to_have_text([card])
    page.reload()
    expect(page.locator(".cards .id")).to_have_text([card])
    page.keyboard.press("j")
    page.keyboard.press("Enter")

    expect(page.locator("mark")).to_have_text(["20", "21"])
    page.keyboard.type("mName it.")
    page.locator(".removed i").first.click()
    page.keyboard.type("Keep <this>.")
    page.keyboard.press("Escape")
    page.keyboard.type("rTwo things.")
    page.reload()
    expect(page.locator(".lines textarea")).to_have_count(2)
    page.get_by_role("button", name="79 unchanged lines").click()
    expect(page.locator(".same").first).to_have_text("11 def price_0(cents):")
    page.get_by_role("button", name="Send back with 2 comments").click()

    page.get_by_role("link", name="Last round only").click()
    expect(page.locator("#diff :is(.added, .removed) span")).to_have_text(["-x = 1", "+x = 2"])
    expect(page.locator("#asked")).to_contain_text("Name it.")
    expect(page.locator("#draft li")).to_have_count(0)
    page.get_by_role("button", name="Accept and merge").click()
    expect(page.locator("#status")).to_have_text("Done")
    assert (
        "Two things.\n\nOn new.py, line 1:\n> x = 1\nName it.\n\n"
        "On prices.py, removed line 83:\n> return round(cents * 20, 2) # tax\nKeep <this>."
    ) in stub.calls()[-1]["prompt"]
    assert page.errors == []


def test_twenty_clean_cards_take_one_key_each_and_the_rest_are_ticked(meerkat, repo, page):
    meerkat("project", "add", repo, "--verify", "true")
    cards = [
        meerkat.post("shop", f"Card {each}", meta={"run": f"echo {each} > f{each}"}, acceptance_mode="human")
        for each in range(22)
    ]
    meerkat.run_until_idle()
    meerkat.start()
    page.goto(link_of(meerkat))
    ordered = page.locator(".cards .id").all_inner_texts()

    page.keyboard.press("n")
    for card in ordered[:20]:
        expect(page.locator("#head .id")).to_have_text(card)
        expect(page.locator(".added span")).to_have_text(f"+{cards.index(card)}")
        page.wait_for_load_state()
        page.keyboard.press("a")
    expect(page.locator("#head .id")).to_have_text(ordered[20])
    page.wait_for_load_state()
    page.keyboard.press("o")
    expect(page.locator("[data-clean]")).to_have_count(2)
    page.wait_for_load_state()
    page.keyboard.type("XA")

    eventually(lambda: meerkat.json("status")["counts"] == {"done": 22})
    assert len(git(repo, "ls-files").split()) == 23


def test_a_file_is_attached_and_a_signed_out_tab_says_so(meerkat, repo, page, tmp_path):
    meerkat("project", "add", make_repository(tmp_path / "blog"))
    meerkat("project", "add", repo)
    meerkat("pause")
    (markup := tmp_path / "a.svg").write_text("<svg onload='alert(1)'>")
    meerkat.start()
    page.goto(link_of(meerkat))
    page.keyboard.press("c")
    page.get_by_label("Title").fill("Half typed")
    page.get_by_label("Project").select_option("shop")
    page.reload()
    page.get_by_label("Attach files").set_input_files(markup)
    page.get_by_role("button", name="Queue the card").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("Half typed")
    page.get_by_text("a.svg").click()
    expect(page.locator("#about pre")).to_have_text(markup.read_text())
    page.keyboard.press("c")
    expect(page.get_by_label("Project")).to_have_value("shop")
    expect(page.get_by_label("Title")).to_have_value("")
    page.evaluate("() => localStorage.clear()")
    expect(page.locator("#offline")).to_have_text(re.compile("^This tab is signed out"))


@pytest.fixture
def morning(meerkat, repo, stub, tmp_path):
    """Cards of every sort, by name."""
    (tmp_path / "pixel").write_bytes(PIXEL)
    (repo / "logo.png").write_bytes(PIXEL + b"old")
    git(repo, "add", "logo.png")
    commit_files(repo, {"prices.py": CODE, "tests/test_a.py": "def test_a():\n    assert 1\n", "run": "true\n"})
    meerkat("project", "add", repo, "--verify", "true", "--setup", "")
    edits = (
        "sed -i.bak -e 's/round(cents . 2,/floor(cents * 2,/' -e 's/_30(cents/_30(cents, rate/' prices.py; "
        f"rm *.bak; cp {tmp_path}/pixel logo.png; "
        "mv run start; chmod +x start; ln -s start link; echo 1 > uv.lock; printf %05000d 1 > wide; "
        "printf 'import pytest\\n@pytest.mark.skip\\ndef test_a():\\n    assert 1\\n' > tests/test_a.py"
    )
    bodies = {
        "Round prices down": f"RUN: {edits}\n2> RUN: echo 'RATE = 2' > rate.py",
        "Add a CSV writer": "RUN: echo a > csv.py",
        "Write CSV another way": "RUN: echo b > csv.py",
        "Choose a colour": "RUN: cd .meerkat/*/ && echo 'Which colour?' > question.md",
        "Upgrade the framework": "SAY: I could not.",
    }
    cards = [meerkat.add(repo, title, "--body", body) for title, body in bodies.items()]
    meerkat.add(repo, "Add the export route", "--body", "RUN: touch route.py", "--after", cards[1])
    plan = meerkat("plan", 'Export\nSAY: [{"title": "First", "criteria": ["It works"]}]', cwd=repo).stdout.strip()
    meerkat.run_until_idle()
    meerkat("reject", cards[0], "--why", "Make the rate a constant.")
    meerkat.run_until_idle()
    name = meerkat("project", "add", make_repository(tmp_path / ("a_very_long_name" * 3))).stdout.strip()
    meerkat("pause", "--project", name)
    meerkat.start()
    return {"overview": "/", "list": "/status/in_review", "add": "/add", "missing": "/nowhere"} | {
        name: f"/cards/{card}" for name, card in (("plan", plan), ("question", cards[3]), ("card", cards[0]))
    }


def test_every_page_fits_and_has_no_serious_fault_of_accessibility(meerkat, morning, page):
    if not (axe := TOOLS / "axe/node_modules/axe-core/axe.min.js").exists():
        missing(f"{axe} is not there: see CONTRIBUTING.md")
    page.goto(link := link_of(meerkat))
    faults = []
    for name, path in morning.items():
        page.goto(link.partition("/?")[0] + path)
        expect(page.locator("details[open] .whole")).to_have_count(0)
        page.evaluate(axe.read_text())
        if name == "card":
            page.keyboard.type("mWhy this?")
        for scheme, width in ((scheme, width) for scheme in ("light", "dark") for width in (390, 1440)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            found = page.evaluate("() => axe.run({resultTypes: ['violations']})")["violations"]
            faults += [
                (name, scheme, width, each["id"], each["nodes"][0]["html"])
                for each in found
                if each["impact"] in ("serious", "critical")
            ]
            assert page.evaluate("() => document.documentElement.scrollWidth") == width, name
            if SCREENSHOTS:
                page.screenshot(path=f"{SCREENSHOTS}/{name}-{scheme}-{width}.png", full_page=True)

    assert faults == []
    expect(page.locator("[data-path='logo.png'] img")).to_have_count(2)
    expect(page.locator("[data-path=wide] .added span")).to_have_text(f"+{1:05000}")
    expect(page.locator("[data-path='tests/test_a.py'] .banner").first).to_be_visible()
