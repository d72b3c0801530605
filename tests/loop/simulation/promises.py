"""The judge. It goes by what the board applied and what the commands did, never by what a supervisor believes."""

from dataclasses import dataclass

from loopstate.timestamps import from_iso
from supervisor.board.rules.claims import STALE_SECONDS
from supervisor.foundation.vocabulary import Status
from tests.loop.simulation.scheduling import complete


class BrokenPromise(AssertionError):
    pass


def require(holds, complaint):
    if not holds:
        raise BrokenPromise(complaint)


@dataclass
class Tenure:
    """A host's hold on a card, from a claim that the board granted."""

    host: str
    card: str
    round: int
    was_moved: bool = False  # by a human
    went_stale: bool = False
    comments: int = 0


class Promises:
    WATCHED_WRITES = ("mark", "claim", "comments", "deliver", "move")

    def __init__(self, board, clock):
        self.board, self.clock = board, clock
        self.tenures = []
        self.started = {}  # each process, with the tenure that it began under
        self.reported = set()
        self.complaints = []  # raised later, since a supervisor's task would swallow them

    def note_human_move(self, card):
        for tenure in self._tenures_of(card.identifier):
            tenure.was_moved = True

    def note_write(self, host, write, card, _request):
        """``card`` is as it was just before."""
        name, tenures = card.identifier, self._tenures_of(card.identifier)
        own = self._tenure(host, name)
        if write == "mark":
            if tenures and card.heartbeat_at and self.clock.now - from_iso(card.heartbeat_at) >= STALE_SECONDS:
                tenures[-1].went_stale = True
            # Both hosts claim under one name, so a card that is in progress changes hands with the mark alone.
            if card.status == Status.IN_PROGRESS:
                self.tenures.append(Tenure(host, name, card.round))
        elif write == "claim":
            if card.status == Status.TODO:
                self.tenures.append(Tenure(host, name, card.round))
        elif write == "comments":
            own.comments += 1
            self._expect(own.comments == 1, f"a comment was repeated on {name}")
        else:
            is_holder = own and own is tenures[-1] and not own.was_moved
            self._expect(is_holder, f"a result came from a host that had lost the card: {name} from {host}")
            if write == "deliver":
                self._note_delivery(host, card)

    def _note_delivery(self, host, card):
        name = card.identifier
        self._expect((name, card.round) not in self.reported, f"{name} got a second report in one round")
        self.reported.add((name, card.round))
        own = [process for process in self.started if (process.host, process.card) == (host, name)]
        work = [process for process in own if not process.is_check]
        is_checked = not card.verify or (own and own[-1].is_check and own[-1].succeeded)
        self._expect(work and work[-1].succeeded and is_checked, f"{name} was delivered unfinished")

    def note_start(self, process):
        tenure = self._tenure(process.host, process.card)
        self._expect(tenure, f"a run began without a claim: {process}")
        earlier = [other for other in self.started if other.card == process.card]
        for position, other in enumerate(earlier if tenure else ()):
            theirs, is_here = self.started[other], other.host == process.host
            # A host that has yet to hear of a human's move may go on, or even start, beside the card's new holder.
            is_excused = not is_here and (theirs.was_moved or tenure.was_moved)
            self._expect(is_excused or not other.is_alive, f"two live runs on one card: {other} and {process}")
            if other.succeeded and not (other.is_check or process.is_check):
                was_rejected = any(later.is_check and later.succeeded is False for later in earlier[position:])
                # Work that lies on a host which fell silent is out of everyone's reach.
                is_out_of_reach = not is_here and (theirs.went_stale or tenure.went_stale)
                is_wanted = was_rejected or theirs.round != tenure.round or is_excused or is_out_of_reach
                self._expect(is_wanted, f"finished work was run again: {other} by {process}")
        self.started[process] = tenure

    def check(self):
        require(not self.complaints, "; ".join(self.complaints))

    def loose_ends(self, hosts):
        resting = (Status.IN_REVIEW, Status.BLOCKED, Status.CANCELED)
        ends = [f"{card.identifier} is {card.status}" for card in self.board.cards() if card.status not in resting]
        ends += [f"{process} is alive" for process in self.started if process.is_alive]
        for host in hosts:
            ends += [f"{host.name} has not sent {letter}" for letter in host.store.outbox.letters()]
            ends += [f"{host.name} has {run.id} open" for run in host.store.ledger.open_runs()]
            ends += [f"{host.name} has {job.identifier} in {job.step}" for job in host.store.jobs.active()]
        return ends

    def check_records(self, hosts):
        cards = self.board.cards()
        for host in hosts:
            runs = [run for card in cards for run in host.store.ledger.runs_of(card.id)]
            recorded = {run.id: (run.exit_code, run.tokens) for run in runs}
            own = [process for process in self.started if process.host == host.name]
            happened = {process.folder.path.name: (process.exit_code, process.tokens) for process in own}
            require(recorded == happened, f"the ledger of {host.name} has {recorded}, and not {happened}")
        for card in cards:
            rounds = sorted(report["round"] for report in complete(self.board.human.reports(card.id)))
            delivered = sorted(number for name, number in self.reported if name == card.identifier)
            require(rounds == delivered, f"{card.identifier} has reports for {rounds}, and not {delivered}")
            if card.status == Status.BLOCKED:
                require(self._tenures_of(card.identifier)[-1].comments, f"{card.identifier} is blocked without a word")

    def _expect(self, holds, complaint):
        if not holds:
            self.complaints.append(complaint)

    def _tenures_of(self, card):
        return [tenure for tenure in self.tenures if tenure.card == card]

    def _tenure(self, host, card):
        return next((tenure for tenure in reversed(self._tenures_of(card)) if tenure.host == host), None)
