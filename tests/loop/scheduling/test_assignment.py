import json
import sys

import pytest

from tests.agents.test_roles import CLAUDE, CODEX, install
from tests.support.waiting import eventually

# As much of taskctl as a role skill needs here.
TASKCTL = """#!{python}
import json, os, sys, time
from pathlib import Path
from supervisor.foundation.transport.actor import Actor
from tests.support.meerkat import Meerkat

board, card = Meerkat(Path.home(), Path.home() / ".meerkat-taskpanel"), sys.argv[2]
me = Actor(os.environ["TASKCTL_ACTOR_KIND"], os.environ["TASKCTL_AGENT"])
if sys.argv[1] == "deliver":
    evidence = [{{"kind": "command", "cmd": "true", "exit_code": 0}}]
    met = [{{"text": "It works", "status": "met", "note": "evidence[1]"}}]
    report = {{"conclusion": "My own report.", "acceptance": met, "evidence": evidence}}
    board.api("POST", f"/tasks/{{card}}/deliver", {{"report": report, "if_version": board.task(card)["version"]}}, me)
else:
    board.api("POST", f"/tasks/{{card}}/comments", {{"body": "Red or blue?", "kind": "question"}}, me)
    while (last := board.api("GET", f"/tasks/{{card}}/comments")["comments"][-1])["kind"] == "question":
        time.sleep(0.05)
    print(last["body"])
"""


@pytest.fixture
def linus(home, request):
    shim = home / ".claude/bin/taskctl"
    shim.parent.mkdir(parents=True)
    path = f"import sys; sys.path.insert(0, {str(request.config.rootpath)!r})\nimport json"
    shim.write_text(TASKCTL.format(python=sys.executable).replace("import json", path, 1))
    shim.chmod(0o755)
    install(home / CLAUDE, "linus", agent="Linus")
    return "Linus"


def test_a_role_runs_on_the_agent_where_it_is_installed(meerkat, stub, reviewer, home, repo):
    install(home / CODEX, "ada", agent="Ada", boundaries=["Never guess"])
    install(home / CODEX, "grace", agent="Grace", lanes=["reviewer"])
    (install(home / CLAUDE, "broken") / "role.json").write_text("{")
    card = meerkat.add(repo, "Write", "--body", "RUN: touch x", "--role", "ada")

    ran = meerkat.run_until_idle()

    [worked], [reviewed] = reviewer.calls(), reviewer.reviews()
    assert "You are Ada" in worked["prompt"]
    assert "Never guess" in worked["prompt"]
    assert "You are Grace" in reviewed["prompt"]
    assert (stub.calls(), meerkat.show(card)["review"]) == ([], "approved")
    assert "broken/role.json" in ran.stdout + ran.stderr
    assert {role["agent"] for role in json.loads((meerkat.root / "roles.json").read_text())["roles"]} == {
        "Ada",
        "Grace",
    }
    assert "Those that are: Ada" in meerkat("add", "More", "--role", "nobody", cwd=repo, expect=1).stderr


def test_whose_cards_are_claimed(meerkat, stub, repo):
    meerkat.configure(CLAIM_UNASSIGNED="no")
    ours = meerkat.add(repo, "Ours", "--run", "true")
    project = meerkat.task(ours)["project_id"]
    humans = meerkat.post(project, "Mine", assignee="Kim", assignee_kind="human", force_create=True)
    strangers = meerkat.post(project, "Theirs", assignee="Stranger", force_create=True)
    nobodys = meerkat.post(project, "Anyone's", meta={"meerkat_script": "true"})

    meerkat.run_until_idle()
    assert [meerkat.status_of(card) for card in (ours, humans, strangers, nobodys)] == ["in_review", *["todo"] * 3]

    meerkat.configure(CLAIM_UNASSIGNED="yes")
    meerkat.run_until_idle()
    assert [meerkat.status_of(card) == "todo" for card in (humans, strangers, nobodys)] == [True, True, False]


def test_a_role_that_delivers_its_own_card_goes_on_and_is_checked_before_review(meerkat, stub, reviewer, linus, repo):
    body = "RUN: touch x\nRUN: taskctl deliver SHOP-0001\nAWAIT: ~/go\nRUN: touch last\n2> RUN: touch fixed"
    card = meerkat.add(repo, "Write", "--body", body, "--role", linus, "--verify", "test -f fixed -a -f last")
    meerkat.start()
    meerkat.reaches(card, "in_review")
    assert "no checked work" in meerkat("accept", card, expect=1).stderr
    assert not reviewer.reviews()

    (meerkat.home / "go").touch()

    eventually(lambda: meerkat.show(card)["review"] == "approved")
    assert [report["conclusion"] for report in meerkat.api("GET", f"/tasks/{card}/reports")["reports"]] == [
        "My own report."
    ]
    assert (len(stub.calls()), len(reviewer.reviews())) == (2, 1)


def test_a_role_that_delivers_work_that_fails_its_checks_is_blocked(meerkat, stub, reviewer, linus, repo):
    body = "RUN: touch x\nRUN: taskctl deliver SHOP-0001"
    card = meerkat.add(repo, "Write", "--body", body, "--role", linus, "--verify", "test ! -f x")
    meerkat.run_until_idle()
    assert (meerkat.status_of(card), reviewer.reviews()) == ("blocked", [])
    assert meerkat.report(card)["conclusion"] == "My own report."


@pytest.mark.parametrize("director", [None, "SAY: ESCALATE", "SAY: ANSWER: Blue."])
def test_a_question_through_taskctl_goes_to_the_director_and_then_to_the_human(
    meerkat, stub, linus, repo, home, director
):
    meerkat.configure(MAX_CONCURRENCY=1, NOTIFY=f"cat >> {home}/alerts")
    if director:
        (home / CLAUDE / "meerkat-director").mkdir()
        (home / CLAUDE / "meerkat-director/SKILL.md").write_text("Decide.")
    card = meerkat.add(repo, "Paint", "--body", f"RUN: taskctl ask SHOP-0001 > colour\nD> {director}", "--role", linus)
    meerkat.start()

    if director != "SAY: ANSWER: Blue.":
        eventually(lambda: (home / "alerts").exists() and "Red or blue?" in (home / "alerts").read_text())
        assert "It asks: Red or blue?" in meerkat("status").stdout
        meerkat("answer", card, "Blue.")

    meerkat.reaches(card, "in_review")
    assert (repo / ".worktrees" / card / "colour").read_text() == "Blue.\n"
    assert len(stub.calls()) == 1 + bool(director)
