"""Projects, cards, and what hangs on a card."""

import pytest

from tests.board.harness import HUMAN, REASON


def test_a_project_is_ensured_once_and_keeps_its_prefix(board):
    assert board.call("PUT", "/projects/web-shop", {"name": "Shop", "meta": {"prefix": "shop"}})["created"]
    again = board.call("PUT", "/projects/web-shop", {"name": "Other"})
    assert (again["created"], again["project"]["name"]) == (False, "Shop")
    patched = board.call("PATCH", "/projects/web-shop", {"meta": {"prefix": "NEW", "a": 1}, "readme": "Hi"})["project"]
    assert (patched["name"], patched["readme"], patched["meta"]["a"]) == ("Shop", "Hi", 1)
    assert board.card("web-shop")["identifier"] == "SHOP-0001"
    assert board.get("/projects")["projects"][0] == patched | {"task_count": 1}
    assert board.get("/projects/unknown") == {"project": None}
    assert board.refusal("POST", "/projects", {"id": "web-shop", "name": "x"})["code"] == "ID_CONFLICT"
    for unusable in ("shop", "longer", "a-b"):
        assert board.refusal("POST", "/projects", {"id": unusable, "name": "x"})["code"] == "VALIDATION_FAILED"


def test_serials_step_over_identifiers_that_were_chosen(board):
    project = board.project()
    chosen = board.card(project, identifier=f"{project.upper()}-0001")["identifier"]
    assert board.card(project)["identifier"] == f"{project.upper()}-0002"
    body = {"project_id": project, "title": "x", "identifier": chosen}
    assert board.refusal("POST", "/tasks", body)["code"] == "IDENTIFIER_CONFLICT"
    board.card("demo", identifier=chosen)
    assert board.refusal("GET", f"/tasks/{chosen}")["code"] == "VALIDATION_FAILED"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"status": "in_progress"}, "VALIDATION_FAILED"),
        ({"status": "done"}, "REPORT_REQUIRED"),
        ({"status": "blocked", "kind": "epic"}, "VALIDATION_FAILED"),
        ({"title": " "}, "VALIDATION_FAILED"),
        ({"meta": {"acceptance": [str(number) for number in range(61)]}}, "VALIDATION_FAILED"),
        ({"project_id": "unknown"}, "NOT_FOUND"),
    ],
)
def test_a_card_cannot_start_anywhere(board, fields, code):
    assert board.refusal("POST", "/tasks", {"project_id": "demo", "title": "x", **fields})["code"] == code


def test_an_open_card_holds_its_key_until_it_is_finished(board):
    first = board.card(idem="export")
    revision = board.health()["revision"]
    assert (board.card(idem="export", title="Other"), board.health()["revision"]) == (first, revision)
    board.act(first, "move", to="canceled")
    assert board.card(idem="export")["id"] != first["id"]
    assert board.refused(first, "reopen", reason=REASON) == "IDEM_EXISTS"


def test_look_alikes_are_one_card_unless_duplicates_are_allowed(board):
    def create(**fields):
        return board.card(idem=None, **fields)["id"]

    first = create(assignee="twin")
    assert create(assignee="Twin", title="Other") == first
    others = [create(assignee="twin", **field) for field in ({"allow_dup": True}, {"target": "a"}, {"kind": "epic"})]
    assert len({first, *others, create(), create()}) == 6


def test_a_patch_merges_meta_and_honours_the_version(board):
    card = board.card(meta={"a": 1, "b": 2}, labels=["x"], assignee="builder")
    path = f"/tasks/{card['identifier']}/"
    after = board.call("PATCH", path, {"meta": {"b": {"c": 3}}, "labels": ["y"], "if_version": 1})["task"]
    assert (after["meta"], after["labels"], after["version"]) == ({"a": 1, "b": {"c": 3}}, ["y"], 2)
    assert after["assignee"]["display_name"] == "builder"
    assert board.refusal("PATCH", path, {"title": "x", "if_version": 1})["code"] == "VERSION_CONFLICT"
    assert board.refusal("PATCH", path, {"status": "done"})["code"] == "INVALID_TRANSITION"
    assert board.refusal("PATCH", path, {"unknown": 1})["code"] == "VALIDATION_FAILED"
    assert board.act(card, "assign", assignee=None)["task"]["assignee_id"] is None
    assert board.act(card, "assign", assignee_id=card["assignee_id"])["task"]["assignee"] == card["assignee"]


def test_criteria_grow_freely_shrink_by_a_human_and_lock_in_review(board):
    path = f"/tasks/{board.card(meta={'acceptance': ['One']})['id']}"
    after = board.call("PATCH", path, {"acceptance": ["one", "Two"]})["task"]
    assert (after["acceptance"], after["acceptance_revision"]) == (["One", "Two"], 2)
    drop = {"acceptance_drop": ["One"], "reason": REASON}
    assert board.refusal("PATCH", path, drop)["code"] == "ACCEPTANCE_PRUNE_FORBIDDEN"
    assert board.refusal("PATCH", path, drop | {"acceptance_revision": 1}, HUMAN)["code"] == "ACCEPTANCE_STALE_REVISION"
    assert board.call("PATCH", path, drop, HUMAN)["task"]["acceptance"] == ["Two"]
    assert (
        board.refusal("PATCH", f"/tasks/{board.delivered()['id']}", {"acceptance": ["x"]})["code"]
        == "ACCEPTANCE_LOCKED"
    )


def test_a_list_filters_and_pages_by_priority_then_age(board):
    project = board.project()
    a = board.card(project, title="a", labels=["x", "y"], meta={"n": 1, "on": True, "url": "a=b"})
    board.card(project, title="b", labels=["x"], priority="urgent", assignee="lister", target="web")
    epic = board.card(project, title="c", kind="epic", status="backlog")
    board.review(board.delivered(project=project, title="d", priority="low"))
    board.act(epic, "relations", type="parent", target=a["id"])
    expected = {
        "kind=task": "bad",
        "limit=2&offset=1": "ac",
        "status=backlog&status=todo": "bac",
        "label=x&label=y": "a",
        "meta=n=1&meta=on=true&meta=url=a=b": "a",
        "target=web": "b",
        "assignee=LISTER": "b",
        "assignee=list": "",
        f"parent={epic['identifier']}": "a",
        f"review_of={project.upper()}-0004": "A card",
    }
    for query, titles in expected.items():
        assert "".join(card["title"] for card in board.get(f"/tasks?project_id={project}&{query}")["tasks"]) == titles


def test_blockers_form_no_cycle_and_may_form_a_long_chain(board):
    cards = [board.card() for _ in range(10)]
    links = [board.act(cards[n], "relations", type="blocks", target=cards[n + 1]["id"])["relation"] for n in range(9)]
    first, second, last = cards[0], cards[1], cards[-1]
    for source, target, code in [
        (last, first, "RELATION_CYCLE"),
        (first, first, "SELF_REFERENCE"),
        (first, second, "RELATION_DUPLICATE"),
        (first, board.card(board.project()), "CROSS_PROJECT_RELATION"),
    ]:
        assert board.refused(source, "relations", type="blocks", target=target["id"]) == code
    seen = board.get(f"/tasks/{second['id']}/relations")
    assert (seen["blocked_by"], seen["blocks"], seen["relations"]) == (links[:1], links[1:2], links[:2])
    assert board.call("DELETE", f"/tasks/{first['id']}/relations/{links[0]['id']}")["removed"]
    board.act(last, "relations", type="blocks", target=first["id"])


def test_an_epic_has_a_bounded_family_and_waits_for_it(board):
    def adopt(parent, child):
        answer = board.send("POST", f"/tasks/{parent['id']}/relations", {"type": "parent", "target": child["id"]})
        return answer.json().get("error", {}).get("code")

    epics = [board.card(kind="epic") for _ in range(9)]
    assert [adopt(epics[n], epics[n + 1]) for n in range(8)] == [None] * 7 + ["CHAIN_TOO_LONG"]
    assert adopt(epics[8], epics[0]) == "CHAIN_TOO_LONG"
    assert adopt(epics[8], epics[7]) == "SINGLE_PARENT_VIOLATION"
    assert adopt(board.card(), epics[8]) == "RELATION_DIRECTION_INVALID"
    assert [adopt(epics[8], board.card()) for _ in range(9)] == [None] * 8 + ["FANIN_TOO_HIGH"]
    assert board.get(f"/tasks/{epics[2]['id']}/relations")["parent_chain"] == [epics[1]["id"], epics[0]["id"]]
    assert board.refused(epics[8], "move", to="in_review") == "CHILDREN_OPEN"


def test_comments_are_listed_as_asked_and_leave_the_version_alone(board):
    card = board.card()
    first = board.act(card, "comments", body="  one", refs=["key:1"])["comment"]
    second = board.act(card, "comments", None, body="two", kind="decision")["comment"]
    assert (first["body"], first["kind"], first["refs"], second["author_kind"]) == ("  one", "note", ["key:1"], "human")
    for query, comments in {
        "after=2000-01-01": [first, second],
        "order=desc&limit=1": [second],
        "kind=note": [first],
        f"after={second['created_at']}": [],
    }.items():
        assert board.get(f"/tasks/{card['id']}/comments?{query}")["comments"] == comments
    assert board.read(card) == card


def test_a_session_row_is_one_per_card_lane_and_owner(board):
    card = board.card()
    first = board.act(card, "sessions", seg="worker", owner="rower", session_id="s1", goal="round 1")["session"]
    again = board.act(card, "sessions", seg="worker", owner="Rower", session_id="s2", pid=7)["session"]
    assert (again["id"], again["goal"], again["session_id"]) == (first["id"], "round 1", "s2")
    assert board.get("/sessions?status=running&owner=rower")["sessions"] == [again]
    assert (
        board.act(card, "sessions/close", seg="worker", owner="rower", status="failed")["session"]["status"] == "failed"
    )
    closed = board.act(card, f"sessions/{first['id']}/close")["session"]
    assert board.get(f"/tasks/{card['id']}/sessions")["sessions"] == [closed]
    assert board.refused(card, "sessions/close", seg="reviewer") == "NOT_FOUND"


def test_the_brief_holds_the_card_and_its_history(board):
    card = board.delivered(title='Say "hi"\n---', description="Line 1\nLine 2", meta={"acceptance": ["Greets"]})
    board.act(card, "comments", body="one\ntwo")
    board.act(card, "sessions", seg="worker")
    (brief,) = board.call("POST", "/export", {"ref": card["identifier"]})["cards"]
    text = brief["markdown"]
    assert text.splitlines().count("---") == 2
    for part in ("## Background\n\nLine 1\nLine 2", "- Greets", "builder: one\\ntwo", "seg=worker", "### Round 1"):
        assert part in text
