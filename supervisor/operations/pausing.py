"""Pausing and resuming: everything, one kind of agent, or one project."""

import time

from loopstate.holds import AGENT_TROUBLE, EVERYTHING, FAILING, PAUSED, Hold, kind_scope, project_scope
from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.kind_names import unknown_kind
from supervisor.foundation.projects import read_projects
from supervisor.loop import control
from supervisor.loop.limits.holds import ready_for_test_run

RESUMABLE = (PAUSED, FAILING, AGENT_TROUBLE)


def pause(config: Config, store: Store, kind: str | None, project: str | None) -> Hold:
    """No more cards or agents start there. Live runs go on to their end."""
    if project and project not in read_projects(config.projects_file):
        raise MeerkatError(f"There is no project {project!r}. See which there are with: meerkat project list")
    if kind and kind not in config.kinds:
        raise unknown_kind(kind, config.kinds)
    subject, flag = "Meerkat", ""
    if kind or project:
        subject, flag = (kind, f" --kind {kind}") if kind else (f"Project {project}", f" --project {project}")
    remedy = f"meerkat resume{flag}"
    hold = Hold(_scope(kind, project), PAUSED, f"{subject} is paused. Go on with: {remedy}", remedy=remedy)
    with store.change():
        store.holds.place(hold)
    control.wake(config.state)
    return hold


def resume(
    config: Config, store: Store, kind: str | None, project: str | None, *, keeps_others: bool = False
) -> list[Hold]:
    """With neither a kind nor a project every pause ends, or with ``keeps_others`` only that of everything.

    A kind that was held starts with one test run.
    """
    scope = _scope(kind, project)
    with store.change():
        holds = [
            hold for hold in store.holds.all() if scope == hold.scope or (scope == EVERYTHING and not keeps_others)
        ]
        if kind and kind not in config.kinds and not holds:
            raise unknown_kind(kind, config.kinds)
        lifted = [hold for hold in holds if hold.cause in RESUMABLE]
        for hold in lifted:
            release(store, hold)
    control.wake(config.state)
    return lifted


def release(store: Store, hold: Hold) -> None:
    if hold.cause == AGENT_TROUBLE:
        store.holds.place(ready_for_test_run(hold, time.time()))
        return
    store.holds.lift(hold)
    if hold.cause == FAILING:
        store.holds.forget_failures(hold.scope.removeprefix(project_scope("")))


def _scope(kind: str | None, project: str | None) -> str:
    if kind and project:
        raise UsageError("Give either --kind or --project.")
    return kind_scope(kind) if kind else project_scope(project) if project else EVERYTHING
