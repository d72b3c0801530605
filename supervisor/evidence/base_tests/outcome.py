"""What the result of a cross-check means, and which cross-checks are then left. Pure."""

from dataclasses import replace
from itertools import dropwhile

from loopstate.lifecycle.record import CardWarning, CrossCheck, JobRecord, Mix, NewTests
from supervisor.evidence.flaky import flaky
from supervisor.evidence.inspection import inspection_failed
from supervisor.workspace.git import listed

# These come before the command in a run's label, since views cut a long one short.
LABELS = {
    Mix.BASE_TESTS: "[base's tests] ",
    Mix.DELIVERED: "[as delivered] ",
    Mix.COMMIT_ALONE: "[commit alone] ",
    Mix.BASE_CODE: "[base's code] ",
}


def after_pass(job: JobRecord) -> JobRecord:
    """Every check of the job's first cross-check has passed."""
    first, *rest = job.work.cross_checks
    if first.mix == Mix.BASE_CODE:
        return job.with_work(cross_checks=tuple(rest), new_tests=NewTests.PASS)
    if first.mix == Mix.DELIVERED:
        return _decided(job, _passes_only_with_own_tests(first))
    commit, command = job.work.last_failure or ("", "")
    if first.mix == Mix.COMMIT_ALONE:
        flakes = [flaky(command, commit, "in a fresh worktree")] if first.failure else []
        return job.with_work(cross_checks=tuple(each for each in rest if each.mix != first.mix)).with_warnings(*flakes)
    return _decided(job, flaky(command, commit, "with the base's tests") if commit == first.commit else None)


def after_failure(job: JobRecord, command: str, what: str) -> JobRecord:
    """The set-up or a check of the job's first cross-check has failed. ``what`` is a sentence that says how."""
    first, *rest = job.work.cross_checks
    if first.mix == Mix.BASE_CODE:
        return job.with_work(cross_checks=(), new_tests=NewTests.FAIL if first.is_set_up else NewTests.UNKNOWN)
    if first.mix == Mix.DELIVERED:
        cause = f"Its changes to the tests cannot be judged, since the work fails in a fresh worktree as it is. {what}"
        return _decided(job, inspection_failed(cause))
    failure = first.failure or (what if first.is_set_up else "")
    if first.mix == Mix.COMMIT_ALONE and not (rest and rest[0].mix == first.mix):
        names = listed(first.restored, 5)
        text = f"Its commit fails in a fresh worktree, without {names}, which git ignores: {failure or what}"
        warning = CardWarning("needs_ignored_files", text, holds=True, path=first.restored[0])
        return _decided(job, warning if failure else inspection_failed(text))
    if not failure and rest[0].mix == Mix.DELIVERED:
        return _decided(job, inspection_failed(f"The base's tests could not be run on it. {what}"))
    return job.with_work(
        cross_checks=(replace(rest[0], failure=failure), *rest[1:]), last_failure=(first.commit, command)
    )


def _passes_only_with_own_tests(control: CrossCheck) -> CardWarning:
    text = (
        f"It passes only with its own changes to the tests. Without those to {listed(control.restored, 5)}: "
        f"{control.failure}"
    )
    return CardWarning("base_tests_fail", text, holds=True, path=control.restored[0])


def _decided(job: JobRecord, warning: CardWarning | None) -> JobRecord:
    """The base's tests have spoken. What they say is the first thing to tell."""
    left = tuple(dropwhile(lambda each: each.mix != Mix.BASE_CODE, job.work.cross_checks))
    found = [replace(warning, commit=job.work.inspected)] if warning else []
    return job.with_work(cross_checks=left[:1] if warning else left, warnings=(*found, *job.work.warnings))
