"""Labelled issues become cards, and each shows how its card stands in one status comment.

That comment is also the claim. Where teammates run Meerkat on the same label, the lowest-numbered one wins.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

from loopstate.forge_outbox import ForgeErrand
from loopstate.issues import Stage, TakenIssue
from loopstate.lifecycle.states import Asked
from loopstate.pull_requests import PullState
from supervisor.forges import following, wording
from supervisor.forges.connecting import Visit
from supervisor.forges.forge import Comment, ForgeRefused, Issue
from supervisor.forges.wording import Claim
from supervisor.foundation.card import META_OUTSIDER, Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import one_line, printable
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Json, Status
from supervisor.loop.board_sync.messages import FOR_PEOPLE
from supervisor.loop.log import log
from supervisor.operations.cards import Draft, create_card, link_and_queue
from supervisor.operations.projects import project_for
from supervisor.operations.steering import cancel_card

MAX_TEXT = 100_000  # characters of an issue and its comments


def _key(visit: Visit, number: int) -> str:
    return f"{visit.project.name}:{visit.repository_id}#{number}"


def _claim(visit: Visit, taken: TakenIssue) -> Claim:
    return Claim.of(visit.config.state.loop_id(), taken.project, taken.labelling)


async def poll(visit: Visit, followed: Sequence[TakenIssue]) -> None:
    label = visit.project.issues
    listed = {each.number: each for each in await visit.forge.labelled_issues(label)} if label else {}
    for taken in sorted((each for each in followed if each.key == _key(visit, each.number)), key=attrgetter("number")):
        with visit.alone(taken.key):
            await _follow(visit, taken, listed.get(taken.number) if taken.label == label else None)
    # Each Meerkat has an order of its own, so that two which poll at the same moment each get some.
    order = sorted(
        listed, key=lambda number: hashlib.sha256(f"{visit.config.state.loop_id()}{number}".encode()).digest()
    )
    for number in order:
        known = visit.store.issues.get(_key(visit, number))
        if not (known and known.is_followed) and not visit.store.forge_outbox.errands_of(_key(visit, number)):
            with visit.alone(_key(visit, number)):
                await _claim_if_free(visit, listed[number], known)


async def _claim_if_free(visit: Visit, issue: Issue, known: TakenIssue | None) -> None:
    """A label is consent only from a writer. A template or a triager can add one too."""
    label = str(visit.project.issues)
    labelling = await visit.forge.last_labelling(issue.number, label)
    if not labelling or (known and known.labelling == labelling.id) or not await visit.is_writer(labelling.by):
        return
    taken = TakenIssue(
        _key(visit, issue.number), visit.project.name, True, issue.number, issue.url, label, labelling.id
    )
    taken = replace(taken, status=wording.CLAIMING)
    visit.update_issue(taken, ForgeErrand.STATUS, **vars(taken))


async def _follow(visit: Visit, taken: TakenIssue, listed: Issue | None) -> None:
    issue = listed or await visit.forge.issue(taken.number)
    why_ended = await _why_ended(visit, taken, issue)
    if taken.stage == Stage.CLAIMING:
        if why_ended or not issue:
            visit.update_issue(taken, ForgeErrand.WITHDRAW, is_followed=False, labelling=0)
            return
        taken = await _read_back(visit, taken, issue)
    if not taken.card_id:
        return
    if (card := await visit.board.card(taken.card_id)) and taken.stage == Stage.CREATED:
        card, taken = await link_and_queue(visit.board, card, ()), visit.update_issue(taken, stage=Stage.TAKEN)
        log.info("took an issue", card=card.identifier, url=taken.url)
    if card and why_ended and card.status not in FINISHED_STATUSES:
        card = await _cancel(visit, card, why_ended)
    if card and card.status == Status.AWAITING:
        taken = await _pass_on_answers(visit, taken, card)
    await _show_status(visit, taken, card, has_ended=why_ended is not None)


async def _why_ended(visit: Visit, taken: TakenIssue, issue: Issue | None) -> str | None:
    if issue is None or not issue.is_open:
        return "Its issue was closed."
    has_label = taken.label.casefold() in map(str.casefold, issue.labels)
    labelling = await visit.forge.last_labelling(taken.number, taken.label) if has_label else None
    is_same = has_label and (labelling is None or labelling.id == taken.labelling)
    return None if is_same else "The label was removed from its issue."


async def _winner(visit: Visit, taken: TakenIssue, comments: Sequence[Comment]) -> Claim | None:
    for comment in comments:
        claim = Claim.read(comment.body)
        if claim and claim.labelling == taken.labelling and await visit.is_writer(comment.author):
            return claim
    return None


async def _read_back(visit: Visit, taken: TakenIssue, issue: Issue) -> TakenIssue:
    """A poll after our claim was posted, see whose came first. The winner's card copies the issue as it is now."""
    if not taken.comment or 0 <= visit.now - taken.claimed_at < visit.config.loop.forge_interval:
        return taken
    comments = await visit.forge.comments(taken.number)
    if (winner := await _winner(visit, taken, comments)) is None:
        if any(each.id == taken.comment for each in comments):
            raise ForgeRefused(
                f"The token's user cannot write to {visit.address.repository}, so it cannot claim issues."
            )
        return visit.update_issue(taken, ForgeErrand.STATUS, comment=None)  # someone has deleted it
    if winner != _claim(visit, taken):
        return visit.update_issue(taken, ForgeErrand.WITHDRAW, stage=Stage.LOST, is_followed=False)
    said = [each for each in comments if not wording.is_meerkats(each.body) and await visit.is_writer(each.author)]
    text = "\n\n".join([issue.body, *(f"{each.author} commented:\n{each.body}" for each in said)])
    body = f"{printable(text)[:MAX_TEXT].strip()}\n\nThis is the issue {issue.url}"
    draft = Draft(one_line(issue.title, 300) or f"Issue {issue.number}", body.strip(), accept="human")
    meta = {} if await visit.is_writer(issue.author) else {META_OUTSIDER: issue.author or "a deleted user"}
    project = (await project_for(visit.config, visit.board, None, taken.project)).board_id
    key = hashlib.sha256(f"{taken.key}:{taken.labelling}".encode(errors="replace")).hexdigest()
    card = await create_card(
        visit.board, project, visit.config.board.agent, draft, key=key, awaits_links=True, meta=meta
    )
    return visit.update_issue(taken, stage=Stage.CREATED, card_id=card.id)


async def _cancel(visit: Visit, card: Card, why: str) -> Card:
    """A merge closes the issue too, so the pull request is looked at first."""
    pull = visit.store.pull_requests.get(card.id)
    if pull and (await following.refresh(visit, pull)).state == PullState.MERGED:
        return card
    try:
        card = await cancel_card(visit.config, visit.store, visit.board, card.id)
    except (BoardError, BoardUnavailable):
        raise
    except MeerkatError:  # it has landed
        return card
    await visit.board.comment_once(card.id, why, f"{FOR_PEOPLE}:issue:{card.round}")
    log.info("cancelled", card=card.identifier, cause=why)
    return card


async def _pass_on_answers(visit: Visit, taken: TakenIssue, card: Card) -> TakenIssue:
    comments = await visit.forge.comments(taken.number)
    if taken.asked != card.mark:
        return visit.update_issue(taken, asked=card.mark, heard=tuple(each.id for each in comments))
    new = [each for each in comments if each.id not in taken.heard and not wording.is_meerkats(each.body)]
    answers = [each for each in new if each.body.strip() and await visit.is_writer(each.author)]
    if answers:
        # One comment, since the first that a human writes queues the card again.
        text = "\n\n".join(f"{each.author} answers on the issue:\n{printable(each.body)}" for each in answers)
        key, actor = f"meerkat:answer:{answers[-1].id}", Actor("human", visit.board.actor.name)
        await visit.board.comment_once(card.id, text[:MAX_TEXT], key, kind="decision", actor=actor)
        if (now := await visit.board.card(card.id)) and (now.status, now.mark) == (Status.AWAITING, card.mark):
            with suppress(BoardError):  # tried again at the next poll
                await visit.board.move(now, Status.TODO)
    return taken


async def _show_status(visit: Visit, taken: TakenIssue, card: Card | None, *, has_ended: bool) -> None:
    job, pull = visit.store.jobs.get(str(taken.card_id)), visit.store.pull_requests.get(str(taken.card_id))
    status = card.status if card else Status.CANCELED
    question = visit.config.redact(job.state.question) if job and isinstance(job.state, Asked) else None
    text = wording.issue_status(
        card.identifier if card else "", status, pull, question, is_unread=bool(card and card.outsider)
    )
    errands = [ForgeErrand.STATUS] if text != taken.status else []
    is_pushed = status == Status.DONE and visit.project.follows_remote and job is not None and job.has_landed
    # A pull request closes its issue only if it goes into the default branch.
    errands += [ForgeErrand.CLOSE_ISSUE] if is_pushed and not has_ended else []
    is_over = is_pushed or card is None or (has_ended and status in FINISHED_STATUSES)
    visit.update_issue(taken, *errands, status=text, is_followed=not is_over)


async def send_status(visit: Visit, taken: TakenIssue, _content: Json) -> None:
    """Edit our comment, or else post it. A claim that a teammate has made first is not contested."""
    claim = _claim(visit, taken)
    body = f"{claim.marker}\n{taken.status}"
    if taken.comment and await visit.forge.edit_comment(taken.comment, body):
        return
    comments = await visit.forge.comments(taken.number)
    ours = await _our_comments(visit, taken, comments)
    current = [each.id for each in ours if Claim.read(each.body) == claim]
    for earlier in (each for each in ours if each.id not in current[:1]):  # from before the label was added again
        await visit.forge.delete_comment(earlier.id)
    if current:
        await visit.forge.edit_comment(current[0], body)
    elif taken.stage == Stage.CLAIMING and await _winner(visit, taken, comments):
        visit.update_issue(taken, stage=Stage.LOST, is_followed=False)
        return
    visit.update_issue(
        taken,
        comment=current[0] if current else await visit.forge.add_comment(taken.number, body),
        claimed_at=visit.now,
    )


async def withdraw(visit: Visit, taken: TakenIssue, _content: Json) -> None:
    for comment in await _our_comments(visit, taken, await visit.forge.comments(taken.number)):
        await visit.forge.delete_comment(comment.id)


async def close_issue(visit: Visit, taken: TakenIssue, _content: Json) -> None:
    if (issue := await visit.forge.issue(taken.number)) and issue.is_open:
        await visit.forge.close_issue(taken.number)


async def _our_comments(visit: Visit, taken: TakenIssue, comments: Sequence[Comment]) -> list[Comment]:
    claimant = _claim(visit, taken).claimant
    marked = [each for each in comments if (claim := Claim.read(each.body)) and claim.claimant == claimant]
    return await visit.by_us(marked)
