"""A job as it is stored: what is to be done, its state, and what it has done so far."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any

from loopstate.lifecycle.states import (
    Accepted,
    Active,
    AfterDelivery,
    Closed,
    Delivery,
    Ending,
    Landed,
    Landing,
    Lane,
    New,
    Open,
    Phase,
    Proposed,
    Returned,
    Reviewing,
    ReviewState,
    Running,
    State,
)
from loopstate.lifecycle.waits import Wait

LANE = "lane"  # a card's branch is lane/<card>


@dataclass(frozen=True)
class Recipe:
    setup: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    untrusted: tuple[str, ...] = ()  # its entries from meerkat.toml that the user had not seen


@dataclass(frozen=True)
class CardText:
    identifier: str
    title: str = ""
    description: str = ""
    criteria: tuple[str, ...] = ()
    script: str | None = None
    recurs: bool = False
    wants_plan: bool = False  # its answer is to be a plan


@dataclass(frozen=True)
class PlannedCard:
    title: str
    body: str = ""
    criteria: tuple[str, ...] = ()
    priority: str = "medium"
    after: tuple[int, ...] = ()  # places in the plan


@dataclass(frozen=True)
class ProjectCheckout:
    """Where a project's cards run."""

    project: str
    folder: str
    repository: str | None = None  # None: work in the folder itself
    base: str | None = None
    recipe: Recipe = Recipe()
    own_sandbox: str | None = None  # the card's mode, where it does not follow its project's
    sandbox_terms: str = ""  # differs whenever a confined run would see something else. Empty if it is not confined
    instructions: str = ""  # from meerkat.toml, for its agents
    fetched_as: str | None = None  # the project's name, if its base is fetched before a card starts


@dataclass(frozen=True)
class Claim:
    """The terms under which we hold the card on the board."""

    actor: str = ""
    mark: str = ""
    round: int = 1
    card_version: int = 0  # of the card from which the job was made
    takes_over: bool = False  # the card is in progress under a claim that nobody serves


@dataclass(frozen=True)
class Agent:
    kind: str = ""
    model: str | None = None
    is_pinned: bool = False  # the card or its role chose it, so no other kind may stand in
    instructions: str = ""  # its role's
    shim: str | None = None  # the folder of the `taskctl` that its role uses


@dataclass(frozen=True)
class Subject:
    """The work of another card, which a review, a landing or the director is about."""

    card_id: str
    start: str | None = None
    tip: str | None = None
    branch: str | None = None
    report: str = ""  # what its agent said, or asked
    warnings: tuple[str, ...] = ()
    earlier_starts: tuple[str, ...] = ()  # those of its other deliveries
    feedback: tuple[str, ...] = ()  # what people have said about it: their rejections and answers


@dataclass(frozen=True)
class LandingTerms:
    merge_ref: str | None = None
    method: str = "merge"
    accepted_by: str | None = None
    allows_secrets: bool = False  # it was accepted with --anyway


@dataclass(frozen=True)
class JobSpec:
    """What is to be done. It is fixed at admission, so that work can go on while the board is away."""

    card: CardText
    checkout: ProjectCheckout
    claim: Claim = Claim()
    agent: Agent = Agent()
    predecessors: tuple[str, ...] = ()  # their checked commits
    predecessor_summaries: tuple[str, ...] = ()  # what their agents said, each after its card's name
    needs_base: bool = True  # false if every predecessor's work is in those commits
    subjects: tuple[Subject, ...] = ()
    landing: LandingTerms = LandingTerms()


@dataclass(frozen=True)
class WorktreeState:
    """The job's worktree. A card's outlives the job, and a retry goes on in it."""

    name: str
    start: str | None = None  # None until the worktree is complete
    head: str | None = None  # the commit that the checks run on
    copied: tuple[str, ...] = ()
    setup_files: tuple[str, ...] = ()  # untracked files that set-up left
    check_files: tuple[str, ...] = ()  # those that the checks left, unless the work has changed them since
    ignored_files: tuple[str, ...] = ()  # what the work wrote where git ignores it
    stacked_on: tuple[str, ...] = ()  # predecessors' commits that were not in the base
    is_set_up: bool = False
    has_work: bool = False
    branch: str | None = None  # only where it is not lane/<name>, as in a worktree that we inherited
    left_out: tuple[str, ...] = ()  # new files that our own commit did not take, such as a private key
    built_files: tuple[str, ...] = ()  # those of the ignored files that have turned out to be build output


@dataclass(frozen=True)
class Conversation:
    id: str | None = None
    has_read_card: bool = False  # as the card now stands
    next_message: str | None = None  # what the agent is told next
    comments_read_until: str = ""  # the time of the last comment that the agent was given
    history: tuple[str, ...] = ()  # what people have said, for a conversation that must begin anew
    attachments: tuple[str, ...] = ()  # the card's, as they were put beside the brief for the last turn


@dataclass(frozen=True)
class CardWarning:
    """Something that whoever accepts the work should know."""

    code: str
    text: str
    holds: bool = False  # then only a human can accept the work
    path: str | None = None
    line: int | None = None
    commit: str | None = None  # the one that it is about


AUTO_COMMITTED = CardWarning("auto_committed", "Meerkat committed what the agent left uncommitted.")
TARGET_MOVED = "target_moved"
OWN_SECRET = "own_secret"
PROJECT_FILE = "project_file"
ALWAYS_HOLDING = (TARGET_MOVED, OWN_SECRET, PROJECT_FILE)  # whatever the settings say
NOT_REWORKED = ("unchanged_rework", "unresolved_conflict")
# These are about what happened outside the worktree, which no later round of the card undoes.
LASTING = (
    TARGET_MOVED,
    "refs_changed",
    "stash_changed",
    "git_config_changed",
    "hooks_changed",
    "files_gone",
    "inspection_failed",
)


class NewTests(StrEnum):
    """How a card's own tests fare on the base's code."""

    FAIL = auto()
    PASS = auto()
    UNKNOWN = auto()  # they could not be run there


class Mix(StrEnum):
    """Whose code and whose tests a cross-check runs."""

    BASE_TESTS = auto()  # the card's code, with the base's tests
    DELIVERED = auto()  # all as the card has it, which shows whether a fresh worktree is what makes the checks fail
    BASE_CODE = auto()  # the base's code, with the card's tests
    COMMIT_ALONE = auto()  # the card's commit, without the tests and settings that it wrote where git ignores them


@dataclass(frozen=True)
class CrossCheck:
    """The set-up and the checks, run in a fresh worktree on a commit that mixes the base's files with the card's."""

    mix: Mix
    commit: str
    restored: tuple[str, ...] = ()  # the files whose changes it goes without
    is_set_up: bool = False
    checks_passed: int = 0
    failure: str = ""  # how the checks failed with the base's tests


@dataclass(frozen=True)
class Consent:
    """A human's acceptance, kept while the work is brought up to date. It stands if the changes stay the same."""

    by: str
    work: Delivery


def landing_id(card_id: str) -> str:
    return f"land:{card_id}"


def work_key(card_id: str, tip: str | None) -> str:
    """Names one round of one card. The tip alone would not, since cards that commit nothing share theirs."""
    return f"{card_id}@{tip}"


@dataclass(frozen=True)
class BatchMember:
    """One of the cards that land together. Merging it took the scratch worktree from ``start`` to ``head``."""

    spec: JobSpec  # of the landing that it would have alone
    start: str
    head: str

    @property
    def card_id(self) -> str:
        return self.spec.subjects[0].card_id


@dataclass(frozen=True)
class Work:
    summary: str = ""  # the agent's closing words
    denied: tuple[str, ...] = ()  # tools that it was not allowed to use
    exit_code: int | None = None
    is_done: bool = False  # its last run succeeded
    changed_folder: bool = False  # in a plain folder, which has no diff
    checks_passed: int = 0
    last_failure: tuple[str, str] | None = None  # a commit, and the command that failed on it
    warnings: tuple[CardWarning, ...] = ()
    swept: tuple[str, ...] = ()  # the first of the files that we committed for the agent
    inspected: str | None = None  # the commit that the warnings and the cross-checks are about
    cross_checks: tuple[CrossCheck, ...] = ()  # those that are still to run
    new_tests: NewTests | None = None  # None if the card adds no test
    refused_hosts: tuple[str, ...] = ()  # those that its sandbox did not let it reach
    conflicts: tuple[str, ...] = ()  # the files in which a landing has met a conflict
    returned_tip: str | None = None  # the commit that was sent back for this rework
    was_approved: bool = False  # a reviewer had approved that commit
    replay_onto: str | None = None  # the commit that the work is to be replayed on, before it is checked again
    consent: Consent | None = None
    answer: str = ""  # a researcher's last words, whole
    plan: tuple[PlannedCard, ...] = ()  # that the answer proposes
    queued: tuple[str, ...] = ()  # the cards that were made of that
    found_nothing: bool = False  # it recurs, and had nothing to change this time
    reverted: Delivery | None = None  # the card's earlier work, which a new worktree gets again as new commits
    target_before: str | None = None  # where the merge branch stood when the job's first run began
    batch: tuple[BatchMember, ...] = ()  # the cards of a landing, its own first. Empty if it has no other
    suspects: tuple[str, ...] = ()  # each ``work_key`` of a batch that has failed, as far as it has not landed


@dataclass(frozen=True)
class Tries:
    attempts: int = 0  # failures of the work itself
    outages: int = 0  # failures of the model's provider
    interruptions: int = 0  # runs that were lost
    rejections: int = 0  # times that a review or a landing sent the card back
    reruns: int = 0  # of the check or set-up that has just failed
    secret_returns: int = 0  # times that the work went back since it had committed one of the user's secrets
    verdict_requests: int = 0  # times that a reviewer was asked again for its verdict


@dataclass(frozen=True)
class JobRecord:
    id: str  # the card's id, for a worker, a researcher or a reviewer
    lane: Lane
    spec: JobSpec
    state: State = field(default_factory=New)
    worktree: WorktreeState | None = None
    first_port: int | None = None
    claimed_version: int | None = None  # the card's version when the board granted our claim
    conversation: Conversation = Conversation()
    work: Work = Work()
    tries: Tries = Tries()
    earlier_deliveries: tuple[Delivery, ...] = ()  # of the card's earlier rounds, oldest first
    old_fields: dict[str, Any] = field(default_factory=dict)  # see ``format2.upgrade``
    revision: int = field(default=0, compare=False)  # of the stored row that this was read from

    @classmethod
    def replacing(cls, previous: "JobRecord | None", job_id: str, lane: Lane, spec: JobSpec) -> "JobRecord":
        """A job that starts afresh. It keeps only the previous job's state, for the transition table to judge."""
        job = cls(job_id, lane, spec)
        return replace(job, state=previous.state, revision=previous.revision) if previous else job

    @property
    def identifier(self) -> str:
        return self.spec.card.identifier

    @property
    def project(self) -> str:
        return self.spec.checkout.project

    @property
    def recipe(self) -> Recipe:
        return self.spec.checkout.recipe

    @property
    def subject(self) -> Subject:
        return self.spec.subjects[0]

    @property
    def card_id(self) -> str:
        """The card whose budget the job uses, and under which its runs are shown."""
        return self.subject.card_id if self.spec.subjects else self.id

    @property
    def card_ids(self) -> list[str]:
        """``card_id``, and the other cards of its batch."""
        return [each.card_id for each in self.work.batch] or [self.card_id]

    @property
    def batch_specs(self) -> list[JobSpec]:
        return [each.spec for each in self.work.batch] or [self.spec]

    @property
    def batch_keys(self) -> tuple[str, ...]:
        return tuple(work_key(spec.subjects[0].card_id, spec.subjects[0].tip) for spec in self.batch_specs)

    @property
    def is_suspect(self) -> bool:
        """Whether this landing's card was in a batch that has failed."""
        return bool(self.work.suspects) and self.batch_keys[0] in self.work.suspects

    @property
    def is_claimed(self) -> bool:
        return self.claimed_version is not None

    @property
    def is_active(self) -> bool:
        return isinstance(self.state, Active)

    @property
    def is_running(self) -> bool:
        return isinstance(self.state, Running)

    @property
    def is_delivered(self) -> bool:
        """Whether it has a delivery that is not closed yet."""
        return isinstance(self.state, Open)

    @property
    def step(self) -> Phase | None:
        return self.state.step if isinstance(self.state, Active) else None

    @property
    def delivery(self) -> Delivery | None:
        return self.state.delivery if isinstance(self.state, AfterDelivery) else None

    @property
    def accepted(self) -> Delivery | None:
        """The commits that land, or have landed. They are the delivery, unless a human accepted later ones."""
        return getattr(self.state, "accepted", None) or self.delivery

    @property
    def is_accepted(self) -> bool:
        """Whether it is accepted, and has yet to land."""
        state = self.state
        return isinstance(state, Accepted | Landing) or (isinstance(state, Proposed) and state.by is not None)

    @property
    def has_landed(self) -> bool:
        state = self.state
        is_closed_well = isinstance(state, Closed) and state.ending == Ending.DONE and not state.reason
        return is_closed_well or isinstance(state, Landed)

    @property
    def wait(self) -> Wait | None:
        return getattr(self.state, "wait", None)

    @property
    def accepted_by(self) -> str | None:
        return getattr(self.state, "by", None)

    @property
    def landing_id(self) -> str | None:
        return getattr(self.state, "landing_id", None)

    @property
    def review(self) -> ReviewState | None:
        if isinstance(self.state, Returned):
            return None
        return ReviewState.PENDING if isinstance(self.state, Reviewing) else getattr(self.state, "verdict", None)

    @property
    def has_only_ignored_work(self) -> bool:
        """It committed nothing, so it counts as merged, and what it wrote where git ignores it may be all its work."""
        worktree = self.worktree
        return worktree is not None and bool(worktree.ignored_files) and worktree.head in (None, worktree.start)

    @property
    def repeats_approved_work(self) -> bool:
        """It was sent back in spite of its approval, and has come again without what was asked for."""
        return self.work.was_approved and any(each.code in NOT_REWORKED for each in self.work.warnings)

    def holding_warning(self, hold_on_warnings: bool) -> CardWarning | None:
        """The warning because of which only a human can accept the work."""
        holding = (each for each in self.work.warnings if each.holds)
        return next((each for each in holding if hold_on_warnings or each.code in ALWAYS_HOLDING), None)

    def checked_commit(self, round: int, repository: str | None) -> str | None:
        """The commit that a later card in that repository builds on, if this job delivered that round."""
        is_current = (self.spec.claim.round, self.spec.checkout.repository) == (round, repository)
        return self.delivery.tip if self.delivery and is_current else None

    def spec_about(self) -> JobSpec:
        """The start of a spec for a job that is about this job's work."""
        worktree, delivery, spec = self.worktree, self.accepted or Delivery(), self.spec
        branch = (worktree.branch or f"{LANE}/{worktree.name}") if worktree else None
        warnings = tuple(warning.text for warning in self.work.warnings if warning != AUTO_COMMITTED)
        starts = (each.start for each in (*self.earlier_deliveries, self.delivery) if each and each.start)
        others = tuple(dict.fromkeys(start for start in starts if start != delivery.start))
        subject = Subject(self.id, delivery.start, delivery.tip, branch, self.work.summary, warnings, others)
        return JobSpec(
            replace(spec.card, script=None), spec.checkout, spec.claim, Agent(spec.agent.kind), subjects=(subject,)
        )

    def in_round(self, round: int, criteria: tuple[str, ...]) -> "JobRecord":
        """The same work, to be reported in a later round of its card."""
        card, claim = replace(self.spec.card, criteria=criteria), replace(self.spec.claim, round=round)
        return replace(self, spec=replace(self.spec, card=card, claim=claim))

    def with_work(self, **fields: Any) -> "JobRecord":
        return replace(self, work=replace(self.work, **fields))

    def with_conversation(self, **fields: Any) -> "JobRecord":
        return replace(self, conversation=replace(self.conversation, **fields))

    def with_tries(self, **fields: int) -> "JobRecord":
        return replace(self, tries=replace(self.tries, **fields))

    def with_worktree(self, **fields: Any) -> "JobRecord":
        """A job in a plain folder stays as it is."""
        return replace(self, worktree=self.worktree and replace(self.worktree, **fields))

    def with_warnings(self, *warnings: CardWarning) -> "JobRecord":
        """A warning that is given again takes the place of the earlier one."""
        return self.with_work(warnings=tuple({each.text: each for each in (*self.work.warnings, *warnings)}.values()))
