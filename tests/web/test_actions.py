"""The buttons, and the pages in each of a card's states."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import eventually

SECRET = "sk-planted-0123456789"


@pytest.fixture
def secret(meerkat):
    meerkat.env["SHOP_API_KEY"] = SECRET
    meerkat.configure(AGENT_ENV="SHOP_API_KEY")


def press(client, path, **form):
    answer = client.post(path, data=form)
    assert answer.status_code == 200, answer.text
    return answer.json()


def add(client, **form):
    return press(client, "/add", **form)["go"].removeprefix("/cards/")


def test_pause_cancel_retry_and_resume(meerkat, signed_in, folder):
    press(signed_in, "/pause")
    card = add(signed_in, title="Run", folder=str(folder), script="true")
    eventually(lambda: "Meerkat is paused" in signed_in.get("/status/todo").text.partition('id="cards"')[2])

    press(signed_in, f"/cards/{card.lower()}/cancel")
    assert meerkat.status_of(card) == "canceled"
    assert 'id="retry"' in signed_in.get(f"/cards/{card}").text
    press(signed_in, f"/cards/{card}/retry")
    press(signed_in, "/resume")

    meerkat.reaches(card, "in_review")


def test_a_question_is_shown_and_answered(meerkat, stub, signed_in, repo):
    steps = "RUN: cd .meerkat/*/ && echo 'Tabs or <b>spaces</b>?' > question.md\n2> RUN: echo done > answer.txt"
    card = add(signed_in, title="Ask", folder=str(repo), body=steps)
    meerkat.reaches(card, "awaiting")
    assert "Tabs or &lt;b&gt;spaces" in signed_in.get("/").text
    assert 'id="answer"' in signed_in.get(f"/cards/{card}").text

    press(signed_in, f"/cards/{card}/answer", text="Spaces, please")

    meerkat.reaches(card, "in_review")
    assert "Spaces, please" in stub.calls()[-1]["prompt"]


def test_bad_input_is_explained_and_adds_nothing(meerkat, signed_in, folder):
    good = {"title": "Run", "folder": str(folder)}
    for form, words in [
        ({**good, "title": " "}, "needs a title"),
        ({**good, "folder": ""}, "Choose a project"),
        ({**good, "folder": "shop"}, "full path"),
        ({**good, "folder": f"{folder}/gone"}, "is not a folder"),
        ({**good, "after": "NONE-1"}, "no card"),
        ({**good, "kind": "eliza"}, "eliza"),
        ({**good, "kind": "claude", "script": "true"}, "a script or an agent, not both"),
        ({**good, "body": "x" * 3_000_000}, "at most 2 MiB"),
    ]:
        answer = signed_in.post("/add", data=form)
        assert answer.is_client_error
        assert words in answer.json()["message"]

    assert meerkat.json("status")["cards"] == []
    assert [signed_in.get(path).status_code for path in ("/cards/NONE-1", "/status/todo?from=x")] == [404, 400]


def test_a_request_that_is_repeated_adds_one_card_and_a_plain_folder_is_asked_about(meerkat, signed_in, folder):
    form = {"title": "Run", "folder": str(folder), "script": "true", "request": "one", "accept": "off"}
    form["agreed"] = press(signed_in, "/add", **form)["proposal"]
    assert "not a git repository" in form["agreed"]
    meerkat.reaches(card := add(signed_in, **form), "done")

    assert (add(signed_in, **form), add(signed_in, **form | {"request": "two"}) == card) == (card, False)


def test_the_headers_resume_ends_no_other_pause(meerkat, signed_in):
    meerkat("pause", "--kind", "codex")
    press(signed_in, "/pause")
    assert 'name="keeps_others"' in signed_in.get("/").text

    press(signed_in, "/resume", keeps_others="yes")

    assert [hold["scope"] for hold in meerkat.json("status")["holds"]] == ["kind:codex"]


def test_cards_added_at_once_all_arrive(signed_in, repo):
    press(signed_in, "/pause")
    with ThreadPoolExecutor(4) as pool:
        cards = set(pool.map(lambda title: add(signed_in, title=title, folder=str(repo)), "abcd"))

    assert cards == {f"SHOP-000{number}" for number in range(1, 5)}


def test_no_secret_reaches_a_page(meerkat, secret, signed_in, repo):
    card = add(
        signed_in,
        title=f"Use {SECRET}",
        folder=str(repo),
        script="echo $SHOP_API_KEY | tee key.txt; git add -A; git commit -qm Key",
    )
    meerkat.reaches(card, "in_review")

    for path in ("/", f"/cards/{card}", f"/cards/{card}/transcript", f"/cards/{card}/diff?file=0"):
        text = signed_in.get(path).text
        assert SECRET not in text
        assert "secret" in text
    assert SECRET not in meerkat("status").stdout


def test_the_form_offers_every_agent(signed_in):
    page = signed_in.get("/add").text

    assert all(f"<option>{kind}</option>" in page for kind in ("claude", "codex", "pi", "opencode"))
