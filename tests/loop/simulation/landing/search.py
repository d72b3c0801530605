"""Histories that are drawn at random. Hypothesis would spend the few that git leaves time for on the simplest ones."""

import random

from tests.loop.simulation.landing.world import APPROVAL, REJECTION, UNCLEAR
from tests.loop.simulation.scheduling import UNTIL_IDLE

STEPS = 40
EFFECTS_TO_LAND = 10  # a landing has at least so many after its check
TURNS = (UNTIL_IDLE, UNTIL_IDLE, 1, 2, 3, 5, 8, 13, 21)
VERDICTS = (*[APPROVAL] * 5, REJECTION, REJECTION, *UNCLEAR)


class History:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        openings = (self.add_cards, self.crash_in_batch, self.add_cards, self.begin_batch, self.halve_batch)
        self.opening = openings[seed % len(openings)]

    def add_cards(self):
        for _ in range(self.random.choice([1, 2, 2, 3])):
            after = self.random.choice([None, *self.world.cards[-1:] * 2])
            self._do(self.world.add_card, self.random.choice(["human", "auto", "off"]), after)

    def begin_batch(self):
        """By chance alone, few cards would be accepted at the same moment."""
        size = self.random.choice([2, 3, 3, 4])
        self._do(self.world.begin_batch, size, [number for number in range(1, size) if self._happens(0.3)])

    def halve_batch(self):
        """Fail the check of a batch of four, and go on until the check of its first half runs."""
        world = self.world
        self._do(world.begin_batch, 4, [number for number in (1, 2, 3) if self._happens(0.3)])
        self._do(world.finish, world.landing_check(), well=False)
        world.go_on_until(world.landing_check)
        assert len(world.batch()) == 2

    def crash_in_batch(self):
        """The supervisor dies between a half's check and the storing of its result, before or after main moves."""
        world = self.world
        self.halve_batch()
        self._do(world.crash_after, self.random.randrange(EFFECTS_TO_LAND))
        self._do(world.go_on)
        assert not world.host.is_up
        world.host.start()
        assert len(world.batch()) == 2

    def play(self):
        """Each step is printed, so that pytest shows the history that has failed."""
        self.opening()
        weights = {self.go_on: 9, self.step_task: 4, self.decide: 4, self.move_ref: 3, self.crash: 1, self.wait: 1}
        for step in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            step()
            self.world.check()
        self._do(self.world.settle)

    def go_on(self):
        self.world.host.start()
        well, merges = not self._happens(0.1), self._happens(0.1)
        self._do(self.world.go_on, well=well, says=self.random.choice(VERDICTS), merges=merges)

    def step_task(self):
        """End the runs, and take one task only a part of its way, so that the next step falls in the middle of it."""
        world, host = self.world, self.world.host
        for process in world.keepers.kept() if self._happens(0.5) else ():
            self._do(world.finish, process)
        host.listen()
        task = self.random.choice(["scheduler", "outbox", "acceptance", "acceptance", *host.jobs() * 4])
        self._do(host.move, task, self.random.choice(TURNS))

    def decide(self):
        user, card = self.world.user, self.random.choice(self.world.cards)
        command = self.random.choice([*[user.accept, user.accept_what_was_seen, user.reject] * 3, user.cancel])
        if command == user.accept_what_was_seen and (card not in user.seen or self._happens(0.5)):
            self._do(user.look, card)
        dies_after = self.random.randrange(16) if self._happens(0.15) else None
        self._do(command, card, self.random.choice(TURNS), dies_after)

    def move_ref(self):
        user, card = self.world.user, self.random.choice(self.world.cards)
        on_branch = [(user.commit_on_branch, card), (user.amend_branch, card), (user.merge, card, self._happens(0.5))]
        self._do(*self.random.choice([*on_branch, (user.commit_on_main,), (user.amend_main,), (user.reset_main,)]))

    def crash(self):
        self._do(self.world.crash_after, self.random.randrange(40))

    def wait(self):
        self._do(self.world.pass_interval)

    def _happens(self, chance):
        return self.random.random() < chance

    def _do(self, action, *arguments, **options):
        print(action.__name__, *arguments, options or "")
        action(*arguments, **options)
