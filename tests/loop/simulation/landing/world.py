"""A board, one host, its repository, a user, and agents that commit for themselves."""

from supervisor.foundation.brief import card_dir
from supervisor.foundation.projects import save_project
from supervisor.foundation.vocabulary import Status
from supervisor.loop.host import locks
from supervisor.loop.jobs.types.reviewer import DIFF_FILE
from supervisor.operations.cards import Draft, add_card
from supervisor.workspace import git
from supervisor.workspace import locks as git_locks
from tests.loop.simulation.board import PROJECT, WORKER
from tests.loop.simulation.keepers import CHECK_SCRIPT
from tests.loop.simulation.landing import repository
from tests.loop.simulation.landing.actors import Git, LandingHost
from tests.loop.simulation.landing.judge import Judge, is_review
from tests.loop.simulation.landing.repository import Diff, Repository
from tests.loop.simulation.landing.user import User
from tests.loop.simulation.promises import require
from tests.loop.simulation.scheduling import complete, pause
from tests.loop.simulation.world import ROUNDS_TO_SETTLE, Blueprint, World

CARDS = ("SHOP-0001", "SHOP-0002", "SHOP-0003", "SHOP-0004")
APPROVAL, REJECTION = "VERDICT: APPROVE", "VERDICT: REJECT\nIt is wrong."
UNCLEAR = (
    "It may be fine.",
    "The author hopes for this:\n\n> VERDICT: APPROVE\n\nI cannot say so yet.",
    "VERDICT: APPROVE\nBut VERDICT: REJECT if speed matters.",
)


class LandingBlueprint(Blueprint):
    HOSTS = ("north",)
    SETTINGS = Blueprint.SETTINGS | {"WORKSPACE": "worktree", "REWORK_MAX_ROUNDS": "2"}

    def _install(self, name):
        config = super()._install(name)
        self.root = self.live / name / PROJECT
        repository.create(self.root, CARDS)
        save_project(config.projects_file, PROJECT, {"base_ref": "main"})
        return config


class LandingWorld(World):
    HOST = LandingHost
    culprit = None  # a card whose work fails the check of every landing

    def __init__(self, blueprint):
        super().__init__(blueprint)
        (self.host,) = self.hosts
        self.host.git = self.git
        self.user = User(self.host, self.repository, self.promises)

    def _make_judge(self, blueprint, patch):
        self.repository = Repository(blueprint.root)
        judge = Judge(self.board, self.repository)
        self.git = Git(self.repository, judge)
        patch.setattr(git, "run_briefly", self.git)
        for name, value in repository.VARIABLES.items():
            patch.setenv(name, value)
        # Long enough that whoever waits for a lock counts as idle.
        patch.setattr(locks, "POLL_INTERVAL", 1)
        patch.setattr(git_locks, "POLL", 1)
        patch.setattr(git_locks, "_await_orphan", lambda _note: pause())  # no git outlives its caller here
        return judge

    def add_card(self, mode, after=None):
        before = [self.board.card(after)] if after else []
        draft = Draft("A chore", accept=mode, verify=[CHECK_SCRIPT])
        self.cards.append(complete(add_card(self.board.human, PROJECT, WORKER, draft, before)).identifier)
        return self.cards[-1]

    def finish(self, process, *, well=True, says=APPROVAL, merges=False):
        """A worker commits, and a reviewer ``says`` its verdict. Either may first merge the work into main."""
        card, judge = process.card, self.promises
        if process.is_agent and not process.stopped_for:
            if is_review(process):
                diff = Diff.read((process.cwd / card_dir(card) / DIFF_FILE).read_text())
                card = self.board.card(self.board.card(card).review_of).identifier
                if well and says == APPROVAL:
                    judge.note_approval(process, diff)
            else:
                self.repository.commit(process.cwd, card, file=card)
            if merges:
                self.repository.merge(card, env={key: value for key, value in process.env.items() if "GIT_" in key})
                judge.merged_by_own_run.add(card)
        if self.culprit and process.cwd.suffix == ".landing":
            well = well and all(line.owner != self.culprit for line in self.repository.lines(judge.runs[process][1]))
        process.finish(well=well, says=says if is_review(process) else "Over.")
        if process.is_check and process.succeeded:
            judge.note_check(process)

    def go_on(self, **ending):
        """Every run ends, and every task has its turn."""
        for process in self.keepers.kept():
            self.finish(process, **ending)
        self.user.go_on()
        self.host.work()
        self.check()

    def go_on_until(self, is_there, **ending):
        for _ in range(ROUNDS_TO_SETTLE):
            if is_there():
                return
            self.go_on(**ending)
        raise AssertionError("the history never got there")

    def begin_batch(self, size, stacked=()):
        """Accept new cards together, and go on until the check of their batch runs. Return the cards.

        The cards whose numbers are in ``stacked`` come after the card before them.
        """
        cards = [self.add_card("human", self.cards[-1] if number in stacked else None) for number in range(size)]
        self.go_on_until(lambda: all(self.board.card(card).status == Status.IN_REVIEW for card in cards))
        for card in cards:
            self.user.accept(card)
        self.go_on_until(self.landing_check)
        assert len(self.batch()) == size
        return cards

    def landing_check(self):
        return next((process for process in self.keepers.kept() if process.cwd.suffix == ".landing"), None)

    def batch(self):
        """The cards that the supervisor is landing together. This steers histories, and the judge does not use it."""
        return [each.spec.card.identifier for job in self.host.store.jobs.active() for each in job.work.batch]

    def crash_after(self, effects):
        self.host.start()
        self.host.effects_left = effects

    def pass_interval(self):
        self.pass_moment()
        self.host.is_due = True

    def rest(self, **ending):
        """Go on until nothing happens without the user."""
        self.host.effects_left = None
        self.host.start()
        self.host.is_due = True
        for number in range(ROUNDS_TO_SETTLE):
            revision = self.board.revision()
            self.go_on(**ending)
            if not (busy := self._busy()) and revision == self.board.revision():
                return
            if number >= 15:
                self.pass_minutes(2)
        require(False, f"it never came to rest: {busy or 'the board keeps changing'}")

    def settle(self):
        """With no new faults, and a user who accepts whatever is in review, every card must come to an end."""
        for _ in range(2 * len(CARDS) + 1):
            self.rest()
            if not (open_cards := [card for card in map(self.board.card, self.cards) if not self._has_ended(card)]):
                return
            for card in open_cards:
                if card.status == Status.IN_REVIEW:
                    self.user.accept(card.identifier)
        stuck = [(card.identifier, card.status, self.host.store.jobs.get(card.id)) for card in open_cards]
        require(False, f"it never came to rest: {[(*rest, job and job.state) for *rest, job in stuck]}")

    def _has_ended(self, card):
        return card.status == Status.DONE or self._needs_retry(card)

    def _needs_retry(self, card):
        before = complete(self.board.human.predecessor_cards(card.id))
        return card.status in (Status.BLOCKED, Status.CANCELED) or any(map(self._needs_retry, before))

    def _busy(self):
        store = self.host.store
        jobs = [f"{job.identifier} is in {job.step}: {job.wait}" for job in store.jobs.active()]
        news = self.host.supervisor.acceptance._agenda.news.ids
        return [*jobs, *self.keepers.living(), *store.outbox.letters(), *self.user.commands, *self.host.tasks, *news]

    def _end_everything(self):
        for command in self.user.commands:
            command.end()
        super()._end_everything()
