"""The user, who looks at cards, decides about them, and moves refs by hand."""

from contextlib import closing, suppress
from types import SimpleNamespace

from loopstate.database import connect
from loopstate.store import Store
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Status
from supervisor.operations import views
from supervisor.operations.deciding import accept_card, reject_card
from supervisor.operations.steering import cancel_card
from tests.loop.simulation.landing.actors import Command
from tests.loop.simulation.landing.judge import Consent
from tests.loop.simulation.landing.repository import USER, Diff, git
from tests.loop.simulation.scheduling import UNTIL_IDLE, complete


class User:
    def __init__(self, host, repository, judge):
        self.host, self.repository, self.judge = host, repository, judge
        self.seen = {}  # by card: the commit and the diff at the last look
        self.commands = {}  # those under way; an accept with the diffs that it may take, and any other with None

    def look(self, card):
        if shown := self._shown(card):
            self.seen[card] = shown

    def accept(self, card, turns=UNTIL_IDLE, dies_after=None):
        self._begin(Command(self.host, accept_card, card), set(), turns, dies_after)

    def accept_what_was_seen(self, card, turns=UNTIL_IDLE, dies_after=None):
        if card in self.seen:
            commit, diff = self.seen[card]
            self._begin(Command(self.host, accept_card, card, at=commit), frozenset([diff]), turns, dies_after)

    def reject(self, card, turns=UNTIL_IDLE, dies_after=None):
        self._begin(Command(self.host, reject_card, card, "Do it again."), None, turns, dies_after)

    def cancel(self, card, turns=UNTIL_IDLE, dies_after=None):
        self._begin(Command(self.host, cancel_card, card), None, turns, dies_after)

    def go_on(self, turns=UNTIL_IDLE):
        for command in list(self.commands):
            self._move(command, turns)

    def commit_on_branch(self, card, *options):
        worktree = self.repository.worktree(card)
        if self.host.board.card(card).status == Status.IN_REVIEW and (worktree / ".git").exists():
            self.repository.commit(worktree, card, *options)

    def amend_branch(self, card):
        self.commit_on_branch(card, "--amend")

    def commit_on_main(self):
        self.repository.commit(self.repository.root, USER)

    def reset_main(self):
        self.repository.reset_main()

    def amend_main(self):
        """Its last commit then holds another change."""
        self.reset_main()
        self.commit_on_main()

    def merge(self, card, squash=False):
        before = self.repository.main
        self.repository.merge(card, squash=squash)
        self.judge.note_merge_by_hand(before)

    def _begin(self, command, diffs, turns, dies_after):
        command.effects_left = dies_after
        self.commands[command] = diffs
        self._move(command, turns)

    def _move(self, command, turns):
        diffs = self.commands[command]
        # A plain accept takes the branch as it stands at some moment while the command runs.
        if isinstance(diffs, set) and (shown := self._shown(command.card)):
            diffs.add(shown[1])
        command.move(turns)
        if command.is_up:
            return
        del self.commands[command]
        if diffs is None and command.result:
            self.judge.note_stop(command.result)
        elif diffs is not None and not command.refusal:
            round_ = self.host.board.card(command.card).round
            self.judge.note_acceptance(command.card, [Consent(command.card, round_, diff) for diff in diffs])

    def _shown(self, card):
        """The commit and the diff that `meerkat diff` shows now."""
        config, self.host.git.caller = self.host.config, SimpleNamespace(is_up=True)
        with closing(connect(config.state.database)) as db, suppress(MeerkatError):
            # For a card with no job, the view would start a real board.
            if (store := Store(config.state, db)).jobs.named(card):
                root, start, tip = complete(views.diff_range(config, store, card))
                return tip, Diff.read(git(root, "diff", start, tip, check=False).stdout)
        return None
