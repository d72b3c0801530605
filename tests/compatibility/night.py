"""A night on which the release is killed with a job in every state that can be held at once.

Each card is named for the state in which it is left. Agents wait for the file ``~/go``, and scripts and checks wait
while a file such as ``~/hold`` exists. The release's database is read here as plain SQL, since opening it with the
current code would migrate it.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

from tests.compatibility.tour import ASK, install_role
from tests.compatibility.user import User
from tests.support.repositories import git, make_repository, write_files
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually

KINDS = ("claude", "codex", "pi")
BREAKABLE = "test ! -f ~/break"
PATIENCE = 120  # seconds; thirty cards start at once


def held_by(file):
    return f"while test -f ~/{file}; do sleep 0.2; done"


def work(name):
    """It appends, so that work which is done twice shows in the file."""
    return f"echo {name} >> {name}.txt"


@dataclass
class Night:
    user: User
    cards: dict[str, str] = field(default_factory=dict)  # identifiers by name

    def add(self, name, body="", *, project="shop", accept="human", assignee="Worker", **meta):
        card = {"project_id": project, "title": name, "description": body, "acceptance_mode": accept, "meta": meta}
        created = self.user.api("POST", "/tasks", {**card, "assignee": assignee, "force_create": True, "idem": name})
        self.cards[name] = created["task"]["identifier"]

    def agent(self, name, *steps, **options):
        self.add(name, "\n".join([f"RUN: {work(name)}", *steps]), **{"agent_kind": "claude", **options})

    def script(self, name, first="true", **options):
        self.add(name, run=f"{first} && {work(name)}", **options)

    def script_after(self, name, predecessor):
        options = ["--run", work(name), "--project", "shop", "--after", self.cards[predecessor]]
        self.cards[name] = self.user.run("add", name, *options).strip()

    def accept(self, *names):
        self.user.run("accept", "--no-wait", *(self.cards[name] for name in names))

    def query(self, sql):
        with closing(sqlite3.connect(f"{(self.user.root / 'loop/state.db').as_uri()}?mode=ro", uri=True)) as db:
            return db.execute(sql).fetchall()

    def until(self, name, lane="worker", **fields):
        """Wait for such a job about the card of this name, or about the base of this project."""
        query = "SELECT body, id IN (SELECT job_id FROM runs WHERE ended_at IS NULL) FROM jobs"

        def has_come():
            jobs = [{**json.loads(body), "has_run": bool(has_run)} for body, has_run in self.query(query)]
            about = [job for job in jobs if (job["order"]["title"] or job["order"]["project"]) == name]
            return any(job | fields == job for job in about if job["lane"] == lane)

        eventually(has_come, PATIENCE)


def leave_a_night_unfinished(user: User) -> Night:
    """The release's supervisor is dead afterwards. Its board and several of its runs are alive."""
    night = Night(user)
    _set_up(user)
    supervisor = user.start_supervisor(TASKD_NO_AUTOSTART="yes")
    _add_cards(night)
    _interrupt_runs(night)
    _ask_the_director(night)
    _fail_landings(night)
    _rework_a_predecessor(night)
    _queue_landings(night)
    _finish_while_the_board_is_away(night)
    supervisor.kill()
    supervisor.wait()
    night.accept("accepted")  # this starts the board again
    return night


def _set_up(user):
    home = user.home
    for kind in KINDS:
        install_stub(home, kind)
    install_role(home, "Linus")
    (home / ".claude/skills/meerkat-director").mkdir()
    (home / ".claude/skills/meerkat-director/SKILL.md").write_text("Decide.")
    for file in ("hold", "hold-board"):
        (home / file).touch()
    for project, check in {"shop": "true", "site": "", "broken": "test -f ~/go", "slow": held_by("hold")}.items():
        user.run("project", "add", make_repository(home / project), *(["--verify", check] if check else []))
    (home / "plain").mkdir()
    user.run("project", "add", home / "plain")


def _add_cards(night):
    night.agent("predecessor", f"2> RUN: {held_by('hold-rework')}; {work('predecessor')}")
    night.agent("approved")
    night.agent("closed", accept="auto")
    night.agent("unmergeable", verify=BREAKABLE)
    night.agent("rejected", f"2> RUN: {work('rejected')}")
    night.agent("no-verdict", "R> SAY: I cannot tell.")
    night.agent("reviewing", "R> AWAIT: ~/go", "R> SAY: VERDICT: APPROVE", accept="auto")
    night.agent("review-paused", "R> FAIL: 400", "R> 2> SAY: VERDICT: APPROVE", accept="auto")
    night.agent("cancelled", "R> AWAIT: ~/go")
    night.agent("working", "AWAIT: ~/go", accept="auto")
    night.agent("paused", "FAIL: 400", accept="off")
    night.agent("limited", "FAIL: limit", accept="off", agent_kind="pi")
    night.agent("asked", ASK, accept="off")
    night.agent("released", "AWAIT: ~/go", accept="off")
    night.agent("directed", "AWAIT: ~/answered", accept="off", assignee="Linus")
    night.script("failed", "test -f ~/go", accept="off")
    night.script("checking", verify=held_by("hold"), accept="off")
    night.script("blocked", verify=BREAKABLE)
    night.script("landing", verify=held_by("hold-landing"))
    for name in ("delivered", "accepted", "next-to-land"):
        night.script(name)
    night.script("landed", project="site")
    night.script("unsent", held_by("hold-board"), project="site", accept="off")
    night.script("in-place", project="plain")
    night.script("base-failed", project="broken", accept="off")
    night.script("base-running", project="slow", accept="off")
    night.script_after("accepted-early", "approved")
    night.script_after("restacked", "predecessor")

    night.until("closed", is_closed=True)
    for name in ("predecessor", "approved", "unmergeable", "rejected"):
        night.until(name, review="approved")
    night.until("no-verdict", review="no verdict")
    for name in ("blocked", "landing", "delivered", "accepted", "next-to-land", "landed", "in-place"):
        _until_in_review(night, name)
    for name in ("accepted-early", "restacked"):
        _until_in_review(night, name)
    for name in ("paused", "limited"):
        night.until(name, phase="work", is_parked=True)
    night.until("review-paused", "reviewer", phase="work", is_parked=True)
    night.until("asked", result="asked")
    night.until("failed", result="failed")
    night.until("checking", phase="check", has_run=True)
    night.until("broken", "trial", result="failed")
    night.until("slow", "trial", has_run=True)
    for name in ("working", "released", "directed", "unsent"):
        night.until(name, phase="work", has_run=True)
    for name in ("reviewing", "cancelled"):
        night.until(name, "reviewer", has_run=True)


def _until_in_review(night, name):
    eventually(lambda: night.user.task(night.cards[name])["status"] == "in_review", PATIENCE)


def _interrupt_runs(night):
    eventually((night.user.home / "shop/.worktrees" / night.cards["released"] / "released.txt").exists)
    night.user.run("cancel", night.cards["released"], night.cards["cancelled"])
    night.until("released", result="dropped")
    night.until("cancelled", "reviewer", result="dropped")
    night.until("cancelled", is_closed=True)


def _ask_the_director(night):
    """As a role does with ``taskctl``. The director answers, passes the question on, and is still thinking."""
    for steps, state in (
        ("D> SAY: ANSWER: Blue.", {"result": "passed"}),
        ("D> SAY: ESCALATE", {"result": "failed"}),
        ("D> AWAIT: ~/go\nD> SAY: ANSWER: Green.", {"has_run": True}),
    ):
        question = {"body": f"Which colour?\n{steps}", "kind": "question"}
        night.user.api("POST", f"/tasks/{night.cards['directed']}/comments", question, actor=("claude", "Linus"))
        night.until("directed", "director", **state)
        eventually(lambda: not night.query("SELECT 1 FROM outbox"))


def _fail_landings(night):
    user, card = night.user, night.cards["unmergeable"]
    (user.home / "break").touch()
    night.accept("blocked", "accepted-early")
    user.api("POST", f"/tasks/{card}/move", {"to": "done", "if_version": user.task(card)["version"]})
    night.until("blocked", returned_for="block")
    night.until("unmergeable", is_closed=True)
    (user.home / "break").unlink()


def _rework_a_predecessor(night):
    """The pause keeps the returned cards from starting again."""
    user = night.user
    (user.home / "hold-rework").touch()
    user.run("reject", night.cards["predecessor"], "--why", "Once more.")
    night.until("predecessor", phase="work", has_run=True)
    user.run("pause", "--project", "shop")
    (user.home / "hold-rework").unlink()
    night.until("predecessor", review="pending")
    night.until("restacked", returned_for="restack")


def _queue_landings(night):
    (night.user.home / "hold-landing").touch()
    night.accept("landing")
    night.until("landing", "landing", phase="check", has_run=True)
    night.accept("next-to-land", "rejected")
    for name in ("next-to-land", "rejected"):
        night.until(name, "landing", is_parked=True)
    night.user.run("reject", night.cards["rejected"], "--why", "Say it twice.")
    night.until("rejected", "landing", result="dropped")


def _finish_while_the_board_is_away(night):
    """One card is merged but not closed, and another's report stays in the outbox."""
    home = night.user.home
    # A landing needs the board until it moves the branch. A filter holds that very step, in the user's checkout.
    wait = f"if test -d .git; then touch ~/merging; {held_by('hold-board')}; fi; cat"
    git(home / "site", "config", "filter.held.smudge", wait)
    write_files(home / "site", {".git/info/attributes": "landed.txt filter=held\n"})
    night.accept("landed")
    eventually((home / "merging").exists, PATIENCE)
    night.user.run("board", "stop")
    (home / "hold-board").unlink()
    night.until("landed", "landing", result="passed")
    night.until("unsent", result="passed")
