"""What the pool does around each run to protect the user's side, and to name what has changed there."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from loopstate.files import write_atomic
from loopstate.ledger import Run
from loopstate.lifecycle.record import TARGET_MOVED, JobRecord
from supervisor.evidence.outside import snapshot
from supervisor.evidence.outside.comparison import Comparison, compare_folder, save_files
from supervisor.evidence.outside.finding import Finding, not_compared
from supervisor.evidence.outside.refs import RUNS_DOMAIN
from supervisor.evidence.outside.snapshot import Snapshot
from supervisor.foundation.config import Config
from supervisor.loop.alerts.raising import damage_alert, raise_alert, target_moved_alert
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import target_name
from supervisor.loop.jobs.target_watch import REVIEWER_IDENTITY
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runtime import Runtime
from supervisor.workspace import kept
from supervisor.workspace.git import WorkspaceError, file_errors
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.worktrees import worktree as worktrees

_NAME, _EMAIL = "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"


async def before_run(config: Config, spec: RunSpec) -> RunSpec:
    """Lock the job's worktree, store a snapshot of the user's side, and return the run with its signature."""
    job, file = spec.job, _snapshot_file(config, spec.job)
    with file_errors(f"Cannot note the state of {job.spec.checkout.folder}"):
        if not (worktree := worktree_of(job)):
            folder = Path(job.spec.checkout.folder)
            await anyio.to_thread.run_sync(lambda: snapshot.of_folder(folder).save(file, durable=False))
            return spec
        await anyio.to_thread.run_sync(worktrees.lock, worktree)
        if spec.confined:  # whatever changes outside is then the user's own doing
            return spec
        seen = await snapshot.of_repository(worktree.root, snapshot.config_files(worktree.root, config.environ))
        with seen.reading(snapshot.FILES):
            await snapshot.add_files(seen, worktree.root)
        await anyio.to_thread.run_sync(partial(seen.save, file, durable=True))
        return replace(spec, variables=_signed(config, spec, worktree.root))


async def after_run(runtime: Runtime, job: JobRecord, result: RunResult, *, warns_subject: bool) -> JobRecord:
    """Return the job with a warning for each change, and raise the alerts. This is safe to repeat."""
    config, store = runtime.config, runtime.store
    if (result.was_confined and worktree_of(job)) or not (findings := await _compare(config, job, result.run)):
        return job
    for finding in findings:
        with suppress(OSError, WorkspaceError):  # the warning matters more than its way back
            await anyio.to_thread.run_sync(save_files, finding)
            if finding.commits and (worktree := worktree_of(job)):
                await kept.keep_lost(worktree.root, finding.commits, runtime.clock())
    warnings = [replace(warning := each.warning(), text=config.redact(warning.text)) for each in findings]
    with store.change():
        card = store.jobs.get(job.card_id) if job.spec.subjects else job if job.is_claimed else None
        if card and warns_subject:
            store.jobs.save(card.with_warnings(*warnings))
        for finding, warning in zip(findings, warnings, strict=True):
            if card and warning.code == TARGET_MOVED:
                raise_alert(runtime, target_moved_alert(card, warning))
            elif finding.is_damage or not card:
                place = job.spec.checkout.repository or job.spec.checkout.folder
                cause = _digest(ascii((place, finding.what, finding.occasion)))
                raise_alert(runtime, damage_alert(job.project, card, warning, cause))
    return job.with_warnings(*warnings)


async def before_end(job: JobRecord) -> None:
    """Unlock the worktree. This comes before the job's end is stored, so that no crash leaves it locked for good."""
    if worktree := worktree_of(job):
        with suppress(OSError):
            await anyio.to_thread.run_sync(worktrees.unlock, worktree)


def forget(config: Config, job: JobRecord) -> None:
    """Delete the job's snapshot, once it has no open run."""
    _snapshot_file(config, job).unlink(missing_ok=True)
    _snapshot_file(config, job).with_suffix(".gitconfig").unlink(missing_ok=True)


async def _compare(config: Config, job: JobRecord, run: Run) -> list[Finding]:
    file, folder = _snapshot_file(config, job), Path(job.spec.checkout.folder)
    lost = [not_compared(str(folder), "It has no record of the state before.")]
    if not (worktree := worktree_of(job)):
        return await anyio.to_thread.run_sync(
            lambda: compare_folder(folder, seen) if (seen := Snapshot.load(file)) else lost
        )
    if not (before := await anyio.to_thread.run_sync(Snapshot.load, file)):
        return lost
    saved, target = config.state.run_folder(run.id).way_back, partial(target_name, config, job)
    start = job.worktree.start if job.worktree else None
    return await Comparison(worktree.root, before, _signature(job), worktree, target, saved, start).findings()


def _signed(config: Config, spec: RunSpec, root: Path) -> dict[str, str]:
    """The run's variables, with which git names the job as the committer in the user's checkout, and only there.

    Git writes the committer into the reflog, so the run's moves of a branch can then be told from the user's.
    """
    variables, signature = dict(spec.variables), _signature(spec.job)
    if variables.get(_EMAIL) == REVIEWER_IDENTITY[_EMAIL]:  # it has an identity of ours everywhere
        return variables | {_NAME: f"{variables[_NAME]} {signature}"}
    file = _snapshot_file(config, spec.job).with_suffix(".gitconfig")
    write_atomic(file, f"[committer]\nname = Meerkat {signature}\nemail = {signature}@{RUNS_DOMAIN}\n", durable=False)
    env, settings = run_environment(config, spec.job), {}
    if _EMAIL in variables and _EMAIL not in env:  # our stand-in for a missing address, which would outrank the file
        settings["committer.email"] = variables.pop(_EMAIL)
    pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", str(GitDirs.at(root / ".git").own)).replace("\n", "?")
    settings[f"includeIf.gitdir:{pattern}.path"] = str(file.absolute())
    count = (env | variables).get("GIT_CONFIG_COUNT", "")
    for number, (key, value) in enumerate(settings.items(), int(count) if count.isdecimal() else 0):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        variables["GIT_CONFIG_COUNT"] = str(number + 1)
    return variables


def _snapshot_file(config: Config, job: JobRecord) -> Path:
    """It is the job's, since a run's folder exists only once the run has started. A job has one run at a time."""
    return config.state.outside / f"{_signature(job)}.json"


def _signature(job: JobRecord) -> str:
    return f"run-{_digest(job.id)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
