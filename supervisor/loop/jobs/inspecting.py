"""Where a card's work meets ``supervisor.evidence``: before our own commit, before its checks, and before it lands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loopstate.lifecycle.record import OWN_SECRET, PROJECT_FILE, CardWarning, JobRecord, Mix, WorktreeState
from loopstate.lifecycle.states import Delivery, Failed, Phase
from supervisor.evidence import left_out
from supervisor.evidence.base_tests.conventions import is_among, settings_of
from supervisor.evidence.base_tests.planning import Plan, plan_cross_checks
from supervisor.evidence.conflict_markers import ask_to_resolve, new_markers
from supervisor.evidence.ignored_files import IGNORED_FILES, ignored_files
from supervisor.evidence.inspection import inspect, inspection_failed, presentable
from supervisor.evidence.own_secrets import ask_to_remove, own_secrets
from supervisor.evidence.project_file import changes_project_file
from supervisor.evidence.reading import read_objects, read_submission
from supervisor.evidence.submission import Rules, Submission
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.project_file import FILE_NAME
from supervisor.foundation.projects import Project
from supervisor.foundation.secrecy import redact
from supervisor.loop.host import secrets
from supervisor.loop.host.paths import working_directory, worktree_of
from supervisor.loop.host.projects import shared_project_of
from supervisor.loop.limits.resources import tells_of_disk_trouble
from supervisor.workspace import history, repository, trees
from supervisor.workspace.git import WorkspaceError, git, readable
from supervisor.workspace.merging import stacking
from supervisor.workspace.worktrees import commit as commits
from supervisor.workspace.worktrees import excluded
from supervisor.workspace.worktrees.worktree import Worktree


class Staged(NamedTuple):
    job: JobRecord
    paths: list[str]
    problem: str | None = None


async def rules_of(config: Config, job: JobRecord) -> Rules:
    """The project is read now, so that a path that the user has protected since the card began counts."""
    project, checkout = await shared_project_of(config, job) or Project(job.project), job.spec.checkout
    if project.fault:
        raise ConfigError(project.fault)
    return Rules(
        checks=job.recipe.verify,
        are_projects_checks=job.recipe.verify == project.verify,
        folder="/".join(Path(checkout.folder).relative_to(str(checkout.repository)).parts),
        tests=project.tests,
        protect=project.protect,
        check_retries=project.check_retries,
        is_script=bool(job.spec.card.script),
        secrets=await secrets.own_secrets(config, job),
    )


@contextmanager
def _noting_failure(warnings: list[CardWarning]) -> Iterator[None]:
    try:
        yield
    except (ConfigError, WorkspaceError) as error:
        if tells_of_disk_trouble(error.message):
            raise
        warnings.append(inspection_failed(error.message))


async def leave_out_unfit(config: Config, job: JobRecord, worktree: Worktree, *, is_any_staged: bool) -> Staged:
    """Unstage the new files that must not be committed. Return what is still staged, or what the agent must mend."""
    others = tuple(each for each in job.work.warnings if each.code != left_out.LEFT_OUT)
    job = job.with_work(warnings=others).with_worktree(left_out=())
    if not is_any_staged:
        return Staged(job, [])
    rules = Rules(is_script=bool(job.spec.card.script), secrets=await secrets.own_secrets(config, job))
    head, tree = await commits.head(worktree), await commits.staged_tree(worktree)
    try:
        staged = await read_submission(worktree.path, head, tree, rules, is_staged=True)
    except trees.TooLarge:
        return Staged(
            job, ["more files than can be listed"]
        )  # the inspection of the commit then fails too, and says so
    unfit = left_out.unfit_files(staged)
    known = staged.renamed | {each.path for each in staged.changes if each.old}
    if tracked := {path: reason for path, reason in unfit.items() if path in known}:
        return Staged(job, [], redact(readable(left_out.ask_to_mend(tracked)), rules.secrets))
    if unfit:
        await commits.unstage_new(worktree, list(unfit))
    job = job.with_worktree(left_out=tuple(unfit)).with_warnings(*presentable(left_out.left_out(unfit), rules.secrets))
    return Staged(job, [readable(each.path) for each in staged.changes if each.path not in unfit])


def forget_findings(job: JobRecord) -> JobRecord:
    """Drop what was found about a commit, since the work is about to have another."""
    lasting = tuple(each for each in job.work.warnings if not each.commit)
    return job.with_work(warnings=lasting, inspected=None, cross_checks=(), new_tests=None)


async def inspect_work(
    config: Config, job: JobRecord, failed_landing: JobRecord | None
) -> tuple[JobRecord, str | None]:
    """Give the job its warnings and its cross-checks. Also return what its agent must mend first, if anything."""
    worktree, state = worktree_of(job), job.worktree
    if not (worktree and state and (start := state.start) and (head := state.head)):
        return job, None
    warnings: list[CardWarning] = []
    plan = Plan()
    with _noting_failure(warnings):
        submission = await read_submission(worktree.path, start, head, await rules_of(config, job))
        if markers := new_markers(submission):
            return job, readable(ask_to_resolve(markers))
        submission = await _with_history(job, failed_landing, worktree.root, head, submission)
        warnings += inspect(submission)
        plan = await plan_cross_checks(worktree.root, start, head, submission)
    if warnings and all(each.code != PROJECT_FILE for each in warnings):  # the inspection may have failed
        own = (working_directory(job).relative_to(worktree.path) / FILE_NAME).as_posix()
        if await git(worktree.root, "diff-tree", "-r", "--name-only", start, head, "--", own):
            warnings.append(changes_project_file(own))
    # It goes back only once, since the value may be no secret at all, and that is for the user to say.
    leaks = [each for each in warnings if each.code == OWN_SECRET]
    if leaks and not (job.spec.card.script or job.tries.secret_returns):
        return job.with_tries(secret_returns=1), ask_to_remove(leaks, start)
    job = forget_findings(job).with_warnings(*(replace(each, commit=head) for each in warnings))
    return job.with_work(inspected=head, cross_checks=plan.cross_checks, new_tests=plan.new_tests), None


async def note_build_output(config: Config, job: JobRecord, check_began: float) -> JobRecord:
    """After a check, stop naming the ignored files that are build output, and spend no cross-check on them."""
    worktree, state = worktree_of(job), job.worktree
    if not (worktree and state and state.ignored_files) or job.has_only_ignored_work:
        return job
    # A runner's setting could otherwise hide by touching itself.
    unsure = [path for path in state.ignored_files if not is_among(path, settings_of(()).files)]
    built = {*state.built_files, *await excluded.built_among(worktree, unsure, check_began)}
    named = tuple(path for path in state.ignored_files if path not in built)
    found = presentable(ignored_files(Submission(ignored_files=named)), await secrets.own_secrets(config, job))
    others = (each for each in job.work.warnings if each.code != IGNORED_FILES)
    return job.with_worktree(built_files=tuple(sorted(built))).with_work(
        warnings=(*others, *(replace(each, commit=job.work.inspected) for each in found)),
        cross_checks=tuple(
            each for each in job.work.cross_checks if not (each.mix == Mix.COMMIT_ALONE and built >= set(each.restored))
        ),
    )


async def _with_history(
    job: JobRecord, failed_landing: JobRecord | None, root: Path, head: str, submission: Submission
) -> Submission:
    """Add what the card's earlier round and its runs tell."""
    assert job.worktree
    dropped = await _dropped_commits(job, root, job.worktree)
    submission = replace(submission, ignored_files=job.worktree.ignored_files, dropped=dropped)
    # The commit that was sent back may have been amended away, and collected by git since.
    if not (returned := job.work.returned_tip and await repository.find_commit(root, job.work.returned_tip)):
        return submission
    submission = replace(submission, rework=await trees.changed_files(root, returned, head))
    if not submission.rework and returned != head:
        before = await read_objects(root, str(job.worktree.start), returned, submission.rules, ())
        if {each.object_id for each in before} - {each.object_id for each in submission.sightings}:
            return replace(submission, rework=None)  # the files are the same, but a secret has left the history
    target = failed_landing and failed_landing.worktree and failed_landing.worktree.start
    if not (failed_landing and target) or await repository.is_ancestor(root, target, head):
        return submission
    if isinstance(state := failed_landing.state, Failed) and state.step != Phase.PREPARE:
        return replace(submission, failed_with=failed_landing.spec.landing.merge_ref)
    return replace(submission, conflicts=failed_landing.work.conflicts)


async def _dropped_commits(job: JobRecord, root: Path, state: WorktreeState) -> tuple[str, ...]:
    """What lies under the card's earlier starts and is still in its branch, but is not what it now builds on."""
    start, head, dropped = str(state.start), str(state.head), list[history.Commit]()
    earlier = dict.fromkeys(each.start for each in job.earlier_deliveries if each.start and each.start != start)
    foreign = [each for each in earlier if await stacking.is_foreign(root, each, head, start, *state.stacked_on)]
    for each in await stacking.unlanded(root, foreign, start):
        dropped += await history.commits(root, each, start, *state.stacked_on)
    return tuple(dict.fromkeys(map(str, dropped)))


async def inspect_moved_branch(config: Config, job: JobRecord, work: Delivery) -> JobRecord:
    """Add the warnings about commits that a human accepts, and that the worker did not deliver."""
    root, warnings = Path(str(job.spec.checkout.repository)), list[CardWarning]()
    with _noting_failure(warnings):
        # With no checks, since no cross-check will judge these commits' changes to the tests.
        rules = replace(await rules_of(config, job), checks=())
        submission = await read_submission(root, str(work.start), str(work.tip), rules)
        warnings += inspect(submission)
    known = {each.text for each in job.work.warnings}
    return job.with_warnings(*(replace(each, commit=work.tip) for each in warnings if each.text not in known))


async def refuse_own_secrets(config: Config, job: JobRecord, work: Delivery) -> None:
    """Raise if one of the user's own secret values is in any of the commits."""
    root, start, tip = Path(str(job.spec.checkout.repository)), str(work.start), str(work.tip)
    if not (rules := Rules(secrets=await secrets.own_secrets(config, job))).secrets:
        return
    try:
        changes = await trees.changed_files(root, start, tip)
        found = Submission(rules, changes, await read_objects(root, start, tip, rules, changes))
        leaks = presentable(own_secrets(found), rules.secrets)
    except trees.TooLarge as error:
        leaks = [inspection_failed(f"{error.message} It may hold a secret of yours.")]
    if leaks:
        card, remedy = job.identifier, f"meerkat accept {job.identifier} --anyway"
        raise MeerkatError(
            f"{card} cannot land as it is. {' '.join(each.text for each in leaks)} Have that taken out of its commits "
            f"with `meerkat reject {card} --why TEXT`, or, if it is no secret, run: {remedy}",
            code="SECRET_IN_WORK",
            remedy=remedy,
        )
