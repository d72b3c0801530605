"""What becomes of a card that lands by a pull request: push it, send it back, or merge it. Pure.

``supervisor.forges`` stores how each pull request stands, and carries out the writes that are named here.
"""

from dataclasses import dataclass

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Return, ReviewState
from loopstate.lifecycle.transitions import Deferred, WorkProposed
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.pull_requests import Cause, Ci, Feedback, PullRequest
from supervisor.foundation.card import Card
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import Status
from supervisor.loop.acceptance.observed import Observed, OnForge

MAX_FEEDBACK = 14_000  # characters in one round. The rest is for the next


@dataclass(frozen=True)
class Publish:
    """Push the work, and open or update its pull request."""

    base: str


@dataclass(frozen=True)
class MergeOnForge:
    pass


@dataclass(frozen=True)
class SendFeedback:
    """Return the card with these, which then count as handled."""

    feedback: tuple[Feedback, ...]
    purpose: Return = Return.REWORK

    @property
    def why(self) -> str:
        return "\n\n".join(each.text for each in self.feedback)


@dataclass(frozen=True)
class BringUpToDate:
    """Return the card to be replayed and checked again. A human's acceptance stands if its changes stay the same."""

    why: str
    onto: str | None = None
    is_counted: bool = False  # against REWORK_MAX_ROUNDS, since its agent may fail to do its part


Action = Publish | MergeOnForge | SendFeedback | BringUpToDate


def propose(seen: Observed) -> WorkProposed | None:
    """A push runs the branch's CI with the repository's secrets, so only a human lets a holding warning through.

    That acceptance is spent on the push, and the merge takes another.
    """
    job, pull = seen.job, seen.pull
    is_pushed = pull is not None and job.accepted is not None and pull.is_open and job.accepted.tip == pull.head
    if is_pushed or not job.holding_warning(hold_on_warnings=True):
        return WorkProposed(job.accepted_by)
    return WorkProposed(by=None) if job.accepted_by else None


def follow(seen: Observed, forge: OnForge, card: Card, settings: LoopSettings) -> Action | Deferred | None:
    job, pull = seen.job, seen.pull
    if pull and pull.has_just_ended:
        return None
    if seen.has_outdated_work or seen.was_squashed:
        return BringUpToDate("A card before this one has changed, so this one is brought up to date and checked again.")
    if forge.has_unsent:
        return Deferred(pull.fault) if pull and pull.fault else None
    if forge.base is None:
        step = "goes on" if pull and pull.is_open else "opens"
        return _wait_for_predecessors(seen, f"Its pull request {step} once {{}} has merged.")
    # A predecessor that has landed in the user's own branch may yet be pushed, so `_publish` asks for that.
    if forge.has_foreign_start and not (job.spec.predecessors and forge.has_users_commits):
        why = f"It builds on commits that the remote's {forge.merge_branch} lacks, so its own are replayed on that."
        return BringUpToDate(why, forge.target, is_counted=True)
    sent = (pull.pushed, pull.round, pull.wanted_base) if pull and pull.is_open else None
    if pull is None or sent != (job.accepted, job.spec.claim.round, forge.base):
        return _publish(job, forge, forge.base)
    if pull.fault:
        return Deferred(pull.fault)
    if pull.feedback:
        return _send_back(job, pull, settings)
    if seen.unlanded_predecessors and (job.accepted_by or card.acceptance_mode != "human"):
        return _wait_for_predecessors(seen, "Its pull request is open, and merges after {}.")
    if wait := why_not_merge(job, card, pull, settings):
        return Deferred(wait)
    if pull.refusal and pull.refusal.is_behind:
        return BringUpToDate(f"The forge merges only a branch that is up to date with {pull.base}.", forge.target)
    if pull.refusal:
        reason = f"The forge has refused to merge its pull request, and is asked again later: {pull.refusal.reason}"
        return Deferred(Wait.of(WaitCode.MERGE_REFUSED, reason))
    return None if seen.unlanded_predecessors else MergeOnForge()


def _wait_for_predecessors(seen: Observed, sentence: str) -> Deferred:
    if cancelled := [card.identifier for card in seen.unlanded_predecessors if card.status == Status.CANCELED]:
        reason = f"It comes after {cancelled[0]}, which was cancelled. Retry that card, or cancel this one."
        return Deferred(Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=f"meerkat retry {cancelled[0]}"))
    names = ", ".join(card.identifier for card in seen.unlanded_predecessors)
    return Deferred(Wait.of(WaitCode.LANDS_AFTER, sentence.format(names)))


def _publish(job: JobRecord, forge: OnForge, base: str) -> Publish | BringUpToDate | Deferred:
    if forge.has_users_commits:
        reason = (
            f"Its branch has commits of your own {forge.merge_branch} that you have not pushed, so it is not pushed "
            f"either. Push those, or have them taken out with: meerkat reject {job.identifier} --why TEXT"
        )
        return Deferred(Wait.of(WaitCode.UNPUSHED_BASE, reason))
    if forge.lacks_others_commits:
        why = "Someone has pushed to its pull request. Their commits are merged in, and the work is checked again."
        return BringUpToDate(why, is_counted=True)
    return Publish(base)


def _send_back(job: JobRecord, pull: PullRequest, settings: LoopSettings) -> SendFeedback:
    given = [pull.feedback[0]]
    for each in pull.feedback[1:]:
        given += [each] if sum(len(one.text) for one in (*given, each)) <= MAX_FEEDBACK else []
    # A script that is run again would only fail its CI again, and it takes no instructions.
    is_hopeless = bool(job.spec.card.script) and any(each.cause != Cause.CONFLICT for each in given)
    is_last = is_hopeless or job.tries.rejections >= settings.rework_max_rounds
    return SendFeedback(tuple(given), Return.BLOCK if is_last else Return.REWORK)


def why_not_merge(job: JobRecord, card: Card, pull: PullRequest, settings: LoopSettings) -> Wait | None:
    """Why the pull request is not to be merged now, as far as that is for us to say."""

    def for_user(reason: str) -> Wait:
        return Wait.of(
            WaitCode.PULL_REQUEST, f"{reason} Merge it on the forge, or run: meerkat accept {job.identifier}"
        )

    if pull.base != pull.wanted_base:
        reason = (
            f"Its pull request was pointed at {pull.base}. Merge it on the forge, or point it at {pull.wanted_base}."
        )
        return Wait.of(WaitCode.PULL_REQUEST, reason, remedy=f"meerkat show {job.identifier}")
    if not job.accepted or pull.head != job.accepted.tip:
        return for_user("Someone has pushed to its pull request, and nothing here has checked or reviewed that.")
    if pull.has_conflict:
        remedy = f"meerkat reject {job.identifier} --why TEXT"
        return Wait.of(
            WaitCode.PULL_REQUEST, f"It still conflicts with {pull.base}. Send it back: {remedy}", remedy=remedy
        )
    if job.accepted_by or card.status == Status.DONE:
        return None
    is_vouched = job.review == ReviewState.APPROVED or card.acceptance_mode == "off" or job.spec.card.script
    is_held = job.holding_warning(hold_on_warnings=True) or job.accepted != job.delivery
    if card.acceptance_mode == "human" or not settings.workflow or is_held or not is_vouched:
        return for_user("Its pull request is open.")
    if pull.objectors:
        return for_user(f"The last review by {', '.join(pull.objectors)} asks for changes.")
    if pull.ci == Ci.FAILED:
        return for_user("Its CI has failed, and another round has not changed that.")
    if pull.is_ci_late:
        return for_user(
            "Its CI has not finished." if pull.ci == Ci.PENDING else "No CI has run on it, which is no pass."
        )
    return None if pull.ci == Ci.PASSED else Wait.of(WaitCode.CI, "Its pull request merges once its CI has passed.")
