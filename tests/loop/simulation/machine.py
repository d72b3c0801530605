"""What may happen to the world, in any order."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from supervisor.foundation.vocabulary import Status
from tests.loop.simulation.host import Host
from tests.loop.simulation.keepers import Fate
from tests.loop.simulation.scheduling import UNTIL_IDLE
from tests.loop.simulation.world import World

MAX_CARDS = 4
MAX_MINUTES = 64
WRITES = ("mark", "claim", "comments", "deliver", "move", "heartbeat", "sessions")
HUMAN_MOVES = {
    Status.TODO: (Status.CANCELED,),
    Status.IN_PROGRESS: (Status.TODO, Status.CANCELED),
    Status.IN_REVIEW: (Status.CANCELED, Status.IN_PROGRESS),
    Status.BLOCKED: (Status.TODO, Status.CANCELED),
    Status.CANCELED: (Status.TODO,),
}

# Not `integers`, which mixes in constants from the source, so that any edit would change what is tried.
hosts = st.sampled_from([0, 1])
mostly = st.sampled_from([True, True, False])
picks = st.sampled_from(range(4))
turns = st.sampled_from([UNTIL_IDLE, UNTIL_IDLE, UNTIL_IDLE, 1, 2, 3, 5, 8])
cards = st.fixed_dictionaries({"is_script": st.booleans(), "has_check": st.booleans()})
writes = st.just({"comments", "deliver", "move"}) | st.sets(st.sampled_from(WRITES))


def pick(items, number):
    return items[number % len(items)]


class Machine(RuleBasedStateMachine):
    def __init__(self, blueprint):
        super().__init__()
        self.world = World(blueprint)
        self.minutes = 0

    @initialize(first=st.lists(cards, min_size=1, max_size=3), lost=writes, head_start=turns)
    def begin(self, first, lost, head_start):
        """Both hosts have admitted the same cards, so every history opens with a race for them."""
        for card in first:
            self.world.add_card(**card)
        for host in self.world.hosts:
            host.wire.answers_to_lose |= lost
            host.listen()
            host.move("scheduler")
        for job in self.world.hosts[0].jobs():
            self.world.hosts[0].move(job, head_start)

    @precondition(lambda self: len(self.world.cards) < MAX_CARDS)
    @rule(card=cards)
    def add_card(self, card):
        self.world.add_card(**card)

    @rule(card=picks, move=picks, seen_by=st.sampled_from([(1,), (0,), ()]))
    def cancel_move_back_or_retry(self, card, move, seen_by):
        found = self.world.board.card(pick(self.world.cards, card))
        self.world.move_card(found, pick(HUMAN_MOVES[found.status], move))
        for host in seen_by:
            # Twice, since the first pass may only end the job that the host had for the card.
            self.world.hosts[host].work()
            self.world.hosts[host].work()

    @rule(host=hosts, task=st.sampled_from(Host.BACKGROUND), turns=turns, has_heard=st.booleans())
    def run_background_task(self, host, task, turns, has_heard):
        if has_heard:
            self.world.hosts[host].listen()
        self.world.hosts[host].move(task, turns)

    @rule(host=hosts, job=picks, turns=turns)
    def step_job(self, host, job, turns):
        if jobs := self.world.hosts[host].jobs():
            self.world.hosts[host].move(pick(jobs, job), turns)

    @rule(host=hosts)
    def work(self, host):
        self.world.hosts[host].start()
        self.world.hosts[host].work()

    @precondition(lambda self: self.world.keepers.kept())
    @rule(run=picks, well=st.booleans(), lingers=mostly, is_noticed=mostly)
    def finish_run(self, run, well, lingers, is_noticed):
        pick(self.world.keepers.kept(), run).finish(well=well, lingers=lingers)
        if is_noticed:
            self._step_every_job()

    @rule(outcomes=st.lists(st.booleans(), min_size=1, max_size=3), outbox_turns=turns)
    def finish_every_run(self, outcomes, outbox_turns):
        """Single steps alone would seldom take a card as far as its result."""
        for well in outcomes:
            for process in self.world.keepers.kept():
                process.finish(well=well)
            self._step_every_job()
        for host in self.world.hosts:
            host.move("outbox", outbox_turns)

    def _step_every_job(self):
        for host in self.world.hosts:
            for job in host.jobs():
                host.move(job)

    @precondition(lambda self: self.world.keepers.kept())
    @rule(run=picks, fate=st.sampled_from(Fate), after_result=st.booleans())
    def kill_keeper(self, run, fate, after_result):
        process = pick(self.world.keepers.kept(), run)
        if after_result and process.is_agent:
            process.finish(well=True, lingers=True)
        process.lose_keeper(fate)

    @rule(cut_off=st.sampled_from([(), (0,), (1,), (0, 1)]), minutes=st.sampled_from([0, 0, 32]))
    def begin_or_end_outage(self, cut_off, minutes):
        for number, host in enumerate(self.world.hosts):
            host.wire.is_cut = number in cut_off
        self._let_pass(minutes if cut_off else 0)

    @rule(host=hosts, lost=writes)
    def lose_answers(self, host, lost):
        self.world.hosts[host].wire.answers_to_lose |= lost

    @rule(host=hosts, effects=st.sampled_from(range(40)), at_once=st.booleans())
    def crash_after(self, host, effects, at_once):
        victim = self.world.hosts[host]
        victim.start()
        victim.effects_left = effects
        if at_once:
            victim.work()

    @rule(host=hosts)
    def restart(self, host):
        self.world.hosts[host].crash()
        self.world.hosts[host].start()

    @rule(minutes=st.sampled_from([0, 2, 2, 16]))
    def wait(self, minutes):
        self._let_pass(minutes)

    def _let_pass(self, minutes):
        self.world.pass_moment()
        if self.minutes + minutes <= MAX_MINUTES:
            self.minutes += minutes
            self.world.pass_minutes(minutes)

    @invariant()
    def promises_hold(self):
        self.world.check()

    def teardown(self):
        try:
            # Hypothesis also comes here with a failure, or a history that it has given up, on its way out.
            if sys.exception() is None:
                self.world.settle()
        finally:
            self.world.close()
