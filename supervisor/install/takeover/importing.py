"""Turning the Node loop's cards into jobs, so that each goes on in its worktree and its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopstate.legacy.readers import Conversation, QueuedCard, Workspace, conversations, queued_cards, workspaces
from loopstate.lifecycle import record
from loopstate.lifecycle.record import (
    LANE,
    Agent,
    CardText,
    Claim,
    JobRecord,
    JobSpec,
    ProjectCheckout,
    Work,
    WorktreeState,
)
from loopstate.lifecycle.states import Lane, Phase
from loopstate.lifecycle.transitions import Queued, Revoked, advance
from supervisor.workspace.git import try_git
from supervisor.workspace.repository import WORKTREES, find_commit, repository_root


@dataclass
class Imported:
    jobs: list[JobRecord] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


async def import_cards(folder: Path, primary_kind: str) -> Imported:
    rows, records, all_conversations = queued_cards(folder), workspaces(folder), conversations(folder)
    workers = [row for row in rows if row.role == "worker"]
    latest = {row.identifier: row for row in workers}
    unfinished = {row.identifier: row for row in workers if row.is_unfinished}
    imported = Imported()
    for identifier in dict.fromkeys((*unfinished, *(each.identifier for each in records))):
        row = unfinished.get(identifier) or latest.get(identifier)
        rounds = [each for each in records if each.identifier == identifier]
        if row and row.is_unfinished and row.workspace:
            rounds.append(row.workspace)
        own = [each for each in all_conversations if each.identifier == identifier]
        if job := await _job(identifier, row, rounds, own, primary_kind, imported.remarks):
            imported.jobs.append(job)
    imported.remarks += [
        f"The {row.role}'s turn on {row.identifier} stays in the copied queue. "
        + (
            "The review is done again once its claim is stale."
            if row.role == "reviewer"
            else "Meerkat does not run it."
        )
        for row in rows
        if row.is_unfinished and row.role != "worker"
    ]
    return imported


async def _job(
    identifier: str,
    row: QueuedCard | None,
    rounds: Sequence[Workspace],
    own_conversations: Sequence[Conversation],
    primary_kind: str,
    remarks: list[str],
) -> JobRecord | None:
    workspace = rounds[-1] if rounds else None
    live = row if row and row.is_unfinished else None
    card = live or workspace
    assert card, "a card is imported for its live row or for its workspace"
    place = card.project_dir or (workspace and (workspace.project_dir or Path(workspace.path).parent.parent))
    if not place:
        remarks.append(f"{identifier} was not imported, since its row names no folder. Move it back to todo.")
        return None
    folder = Path(place).resolve()
    conversation = next((each for each in own_conversations if each.round == card.round), None)
    kind = (live and live.kind) or (conversation and conversation.kind) or (row and row.kind) or primary_kind
    if conversation and conversation.kind not in ("", kind):
        conversation = None  # one agent cannot resume another's conversation
    repository, tree = None, None
    if workspace:
        root = await repository_root(folder) if folder.is_dir() else None
        tree = await _tree(root, rounds, remarks) if root else None
        # With no repository on record, the card would run in the user's own checkout.
        repository = str(root or folder)
        if not tree:
            remarks.append(f"{identifier} has no branch to go on from: {workspace.branch} is not in {repository}.")
    actor = (row and row.agent) or (conversation and conversation.agent) or ""
    checkout = ProjectCheckout(card.project, str(folder), repository)
    job = JobRecord(
        (row and row.task_id) or identifier,
        Lane.WORKER,
        JobSpec(CardText(identifier), checkout, Claim(actor, round=card.round), Agent(kind)),
        worktree=tree,
        conversation=record.Conversation(conversation.id if conversation else None),
        work=Work(conversation.last_result if conversation else ""),
    )
    job = advance(job, Queued(Phase.INHERIT))
    return job if live else advance(job, Revoked("TaskPanel's loop had finished with it."))


async def _tree(root: Path, rounds: Sequence[Workspace], remarks: list[str]) -> WorktreeState | None:
    workspace = rounds[-1]
    if not (tip := await find_commit(root, f"refs/heads/{workspace.branch}")):
        return None
    path = Path(workspace.path)
    expected = root / WORKTREES / path.name
    if path.is_dir() and path.resolve() != expected.resolve():
        remarks.append(
            f"Meerkat looks for the worktree of {workspace.identifier} in {expected}. "
            f"Move it there from {path} with `git worktree move`."
        )
    # A later round branches from the round before it, whose work is the card's too.
    own_branches = {each.branch for each in rounds}
    bases = [each.base_ref for each in reversed(rounds) if each.base_ref and each.base_ref not in own_branches]
    start = tip
    for base in (*bases, "HEAD"):
        if (fork := await try_git(root, "merge-base", "--end-of-options", tip, base)).ok:
            start = fork.output
            break
    branch = None if workspace.branch == f"{LANE}/{path.name}" else workspace.branch
    return WorktreeState(path.name, start, has_work=True, branch=branch)
