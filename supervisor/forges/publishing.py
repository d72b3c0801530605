"""The outbox's writes to a pull request. Each is checked against the card and the forge first, so it happens once."""

import anyio

from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.lifecycle.record import LANE, JobRecord
from loopstate.lifecycle.states import Proposed
from loopstate.pull_requests import PullRequest, PullState, Refusal
from supervisor.forges import following, wording
from supervisor.forges.connecting import Visit
from supervisor.forges.forge import ForgeRefused, MergeRefusal
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Json, Status
from supervisor.loop.acceptance.observe import reviews_of
from supervisor.loop.acceptance.on_forge import why_not_merge
from supervisor.loop.board_sync.verdicts import findings_of
from supervisor.loop.host.locks import holding
from supervisor.loop.host.remotes import fetch_base
from supervisor.loop.host.secrets import secrets_to_hide
from supervisor.loop.jobs import inspecting
from supervisor.loop.log import log
from supervisor.operations import spend
from supervisor.operations.views import last_opinion
from supervisor.workspace import repository
from supervisor.workspace.worktrees.worktree import ref_safe

TITLE_LENGTH = 250
MERGE_PAUSES = (1, 2)  # a forge refuses a merge for a moment after each push, while it works out whether it can
MOST_POLLS_BETWEEN_MERGES = 30


def branch_for(identifier: str, loop_id: str) -> str:
    """A teammate's Meerkat has cards of the same names."""
    return f"{LANE}/{ref_safe(identifier)}-{loop_id[:6]}"


def _proposed(visit: Visit, pull: PullRequest, content: Json) -> JobRecord | None:
    """The card's job, if that still proposes the commit that the intent is about."""
    job = visit.store.jobs.get(pull.key)
    is_proposed = job and isinstance(job.state, Proposed) and job.accepted and job.accepted.tip == content["tip"]
    return job if is_proposed else None


async def publish(visit: Visit, pull: PullRequest, content: Json) -> None:
    card, job, loop_id = await visit.board.card(pull.key), _proposed(visit, pull, content), visit.config.state.loop_id()
    if not (job and job.accepted and card and card.status in DELIVERED_STATUSES):
        await _find_after_crash(visit, pull)
        return
    branch = pull.branch or branch_for(job.identifier, loop_id)
    pull = await following.refresh(
        visit, visit.update_pull(pull, branch=branch, repository=visit.repository_id, is_followed=True)
    )
    if pull.has_just_ended or not await _push(visit, pull, job, content):
        return
    config, base = visit.config.hiding(await secrets_to_hide(visit.config, job)), content["base"]
    review, spent = last_opinion(await reviews_of(visit.board, card)), visit.store.spending.on_card(job.id)
    closes = [each.number for each in visit.store.issues.with_value("card_id", job.id)]
    has_agent = any(run.is_agent for run in visit.store.ledger.runs_of_card(job.id))
    cost = spend.describe_spend(spent) if spent.tokens else "unpriced" if has_agent else "nothing"
    findings = findings_of(review.conclusion) if review else ""
    safe = job.with_work(summary=config.redact(job.work.summary))  # before it is shortened
    marker = wording.marker(f"pull {pull.branch}")
    body = config.redact(f"{marker}\n{wording.pull_request_body(safe, config.redact(findings), cost, closes)}")
    if pull.is_open:
        await visit.forge.edit_pull(
            pull.number, base=base if base not in (pull.wanted_base, pull.base) else None, body=body
        )
        pull = visit.update_pull(pull, base=pull.base if base == pull.wanted_base else base)
    else:
        source, title = visit.address.own_repository, one_line(config.redact(job.spec.card.title), TITLE_LENGTH)
        found = await visit.forge.find_pull(source, pull.branch, marker)
        if not (found and (found.state == PullState.OPEN or found.number > pull.number)):
            found = await visit.forge.open_pull(source, pull.branch, base, title, body)
            log.info("opened its pull request", card=job.identifier, url=found.url)
        seen = {"number": found.number, "url": found.url, "state": found.state, "base": found.base}
        pull = visit.update_pull(
            pull, **seen, merge_commit=found.merge_commit, pushed=job.accepted, head_seen_at=visit.now
        )
        if pull.is_open and found.base != base:  # opened before a crash, and its predecessor has merged since
            await visit.forge.edit_pull(pull.number, base=base, body=body)
            pull = visit.update_pull(pull, base=base)
    replies = []
    if pull.owes_reply and pull.round != job.spec.claim.round:
        reply = wording.reply_after_round(safe, has_changed=job.work.returned_tip != job.accepted.tip)
        content = {"key": f"round:{job.spec.claim.round}", "body": reply}
        replies.append(ForgeIntent(ForgeErrand.REPLY, pull.project, pull.key, content))
    sent = {"pushed": job.accepted, "round": job.spec.claim.round, "wanted_base": base}
    visit.update_pull(pull, *replies, **sent, owes_reply=pull.owes_reply and not replies, refusal=None)


async def _find_after_crash(visit: Visit, pull: PullRequest) -> None:
    """One that was opened and never stored must still be followed, if only to be closed."""
    if pull.branch and pull.state is None:
        found = await visit.forge.find_pull(
            visit.address.own_repository, pull.branch, wording.marker(f"pull {pull.branch}")
        )
        if found and found.state == PullState.OPEN:
            visit.update_pull(pull, number=found.number, url=found.url, state=found.state, base=found.base)


async def _push(visit: Visit, pull: PullRequest, job: JobRecord, content: Json) -> bool:
    """Return whether the branch has the work. If it is not where acceptance took it to be, that decides again."""
    remote, tip = visit.remotes.own, content["tip"]
    assert isinstance(job.state, Proposed)
    assert job.accepted
    head = await remote.fetch(pull.branch)
    if head and pull.is_open and pull.pushed and pull.pushed.tip == tip:  # any other head is a person's, and stays
        following.note_head(visit, pull, head)
        return True
    if head not in (None, tip, content["over"]):
        following.note_head(visit, pull, head)
        return False
    if head != tip:
        if not job.state.allows_secrets:
            await inspecting.refuse_own_secrets(visit.config, job, job.accepted)
        await remote.push(tip, pull.branch, over=head or "")
    following.note_head(visit, visit.update_pull(pull, known_head=tip), tip)
    return True


async def merge(visit: Visit, pull: PullRequest, content: Json) -> None:
    async with holding(visit.config.state.decision_lock(pull.key)):
        pull, card = await following.refresh(visit, pull), await visit.board.card(pull.key)
        if not (
            (job := _proposed(visit, pull, content)) and card and card.status in DELIVERED_STATUSES and pull.is_open
        ):
            return
        if pull.feedback or why_not_merge(job, card, pull, visit.config.loop):
            return
        assert job.accepted
        target = await fetch_base(visit.config, visit.project)
        if not await repository.only_joins(visit.remotes.truth.root, str(job.accepted.start), target):
            return  # the base has just been rewritten, and acceptance decides again
        refusal = await _try_to_merge(visit, pull)
        for pause in MERGE_PAUSES if not pull.refusals else ():
            if refusal and not refusal.is_behind:
                await anyio.sleep(pause)
                refusal = await _try_to_merge(visit, pull)
        if (pull := await following.refresh(visit, pull)).is_open:
            await _note_refusal(visit, pull, refusal or MergeRefusal("It has not merged yet."))


async def _try_to_merge(visit: Visit, pull: PullRequest) -> MergeRefusal | None:
    try:
        return await visit.forge.merge(pull.number, str(pull.head))
    except ForgeRefused as error:  # such as a token that may push and not merge
        return MergeRefusal(error.message)


async def _note_refusal(visit: Visit, pull: PullRequest, refusal: MergeRefusal) -> None:
    target = await fetch_base(visit.config, visit.project)
    is_behind = refusal.is_behind and not await repository.is_ancestor(visit.remotes.truth.root, target, str(pull.head))
    retry_at = visit.now + min(2**pull.refusals, MOST_POLLS_BETWEEN_MERGES) * visit.config.loop.forge_interval
    visit.update_pull(
        pull, refusal=Refusal(one_line(refusal.reason, 500), retry_at, is_behind), refusals=pull.refusals + 1
    )


async def reply(visit: Visit, pull: PullRequest, content: Json) -> None:
    marker = wording.marker(f"reply {pull.branch} {content['key']}")
    comments = [each for each in await visit.forge.comments(pull.number) if each.body.startswith(marker)]
    if not await visit.by_us(comments):
        await visit.forge.add_comment(pull.number, f"{marker}\n{content['body']}")


async def close(visit: Visit, pull: PullRequest, _content: Json) -> None:
    """Its branch stays, so that it can be reopened."""
    card, pull = await visit.board.card(pull.key), await following.refresh(visit, pull)
    if pull.is_open and (card is None or card.status == Status.CANCELED):
        await visit.forge.close_pull(pull.number)
        visit.update_pull(pull, state=PullState.CLOSED, is_followed=False)


async def delete_branch(visit: Visit, pull: PullRequest, _content: Json) -> bool:
    """Return whether it must wait. A forge closes every pull request into a branch that is deleted."""
    if pull.is_followed or not pull.head:
        return False
    if any(each.is_open and each.wanted_base == pull.branch for each in visit.store.pull_requests.followed()):
        return True
    is_spare = await following.was_merged_up_to(visit, pull, pull.head)
    if is_spare and not await visit.forge.has_open_pull_into(pull.branch):
        await visit.remotes.own.delete(pull.branch, pull.head)
    await visit.remotes.own.forget(pull.branch)
    return False
