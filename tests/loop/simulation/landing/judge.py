"""The judge of landings. It goes by what git and the board did and by what was shown, never by a job's record."""

import json
from typing import NamedTuple

from supervisor.foundation.vocabulary import Status
from tests.loop.simulation.landing.repository import Diff
from tests.loop.simulation.promises import require


class Consent(NamedTuple):
    """The user, a reviewer or the checks have let this diff land."""

    card: str
    round: int
    diff: Diff


class Judge:
    WATCHED_WRITES = ("deliver", "move")

    def __init__(self, board, repository):
        self.board, self.repository = board, repository
        self.consents = []
        self.runs = {}  # each check and review, with the round and the commit that it began on
        self.delivered = set()  # cards
        self.wanted_by_user = set()  # the cards that the user has accepted, or merged by hand
        self.merged_by_own_run = set()  # cards
        self.landed = {}  # by card: the round and the lines of its last landing
        self.stopped = {}  # by card: the last round that was cancelled or rejected
        self.largest_batch = 0  # the most cards that one move has landed
        self.complaints = []  # raised later, since a supervisor's task would swallow them

    def note_start(self, process):
        if process.is_check or is_review(process):
            card = self.board.card(process.card)
            round_ = card.review_round if card and card.review_of else card and card.round
            self.runs[process] = round_, self.repository.head(process.cwd)

    def note_check(self, process):
        """A check has passed. In a card's own worktree, that is all that the mode `off` asks for."""
        round_, commit = self.runs[process]
        card = self.board.card(process.card)
        if process.cwd == self.repository.worktree(process.card) and card.acceptance_mode == "off":
            own = frozenset(line for line in self.repository.lines(commit) if line.owner == card.identifier)
            self.consents.append(Consent(card.identifier, round_, Diff(own)))

    def note_approval(self, process, diff):
        """A reviewer has read ``diff``, and meant to approve it."""
        card = self.board.card(self.board.card(process.card).review_of)
        if card.acceptance_mode == "auto":
            self.consents.append(Consent(card.identifier, self.runs[process][0], diff))

    def note_acceptance(self, card, consents):
        self.wanted_by_user.add(card)
        self.consents += consents

    def note_merge_by_hand(self, before):
        lines = self.repository.lines
        self.wanted_by_user |= {line.owner for line in lines(self.repository.main) - lines(before)}

    def note_stop(self, card):
        """A cancel or a reject has reported success for ``card`` in this round."""
        name = card.identifier
        self.stopped[name] = max(card.round, self.stopped.get(name, 0))
        round_, lines = self.landed.get(name, (None, None))
        is_too_late = round_ == card.round and lines <= self.repository.lines(self.repository.main)
        self._expect(not is_too_late, f"{name} was reported as stopped after it had landed")

    def note_landing(self, before, after):
        """Meerkat has moved main, by one card or by a batch. Only the last commit need have been checked."""
        states = [self.repository.lines(commit) for commit in self.repository.steps(before, after)]
        old, new = states[0], states[-1]
        checked = [commit for run, (_, commit) in self.runs.items() if run.is_check and run.succeeded]
        self._expect(after in checked, f"main moved to a commit that was not checked: {after}")
        given = [each for each in self.consents if each.card in self.delivered]
        is_accepted = shares(states, given) is not None
        self._expect(
            is_accepted, f"main gained what nobody accepted: {sorted(new - old)}, and lost {sorted(old - new)}"
        )
        standing = shares(states, [each for each in given if each.round > self.stopped.get(each.card, 0)])
        self._expect(standing is not None or not is_accepted, f"work landed after it was stopped: {sorted(new - old)}")
        for card, lines in (standing or {}).items():
            self.landed[card] = self.board.card(card).round, lines
        self.largest_batch = max(self.largest_batch, len(standing or ()))

    def note_write(self, _host, write, card, request):
        """The supervisor has written to the board. ``card`` is as it was just before."""
        name = self.board.card(card.review_of).identifier if card.review_of else card.identifier
        if write == "deliver":
            self.delivered.add(card.identifier)
        if is_human(request):
            self._expect(name in self.wanted_by_user, f"{name} was closed in the user's name without their act")
        elif not card.review_of and self.board.card(name).status == Status.DONE:
            # A card that its mode has accepted may reach main with a successor, before its own landing ends.
            accepted = {each.card for each in self.consents} - self.merged_by_own_run
            self._expect(name in {*self.wanted_by_user, *self.landed, *accepted}, f"{name} was closed on nobody's word")

    def check(self):
        require(not self.complaints, "; ".join(self.complaints))

    def _expect(self, holds, complaint):
        if not holds:
            self.complaints.append(complaint)


def shares(states, consents):
    """The lines that each card adds, if the consents lead through ``states`` one after another. Otherwise None.

    A merged card takes one step. One that is replayed or fast-forwarded takes a step for each of its commits.
    """
    old, *later = states
    if not later:
        return {}
    for index, new in enumerate(later):
        cards = [each.card for each in consents if each.diff.applied_to(old) == new]
        if cards and (rest := shares(later[index:], consents)) is not None:
            return {card: new - old for card in cards if new != old} | rest
    return None


def is_review(process):
    return process.cwd.name.endswith(".reviewer")


def is_human(request):
    return json.loads(request.headers["X-Taskctl-Actor"])["kind"] == "human"
