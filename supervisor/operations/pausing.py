"""Pausing and resuming: everything, one kind of agent, or one project."""

from loopstate.holds import EVERYTHING, PAUSED, Hold
from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.projects import read_projects
from supervisor.loop import control


def pause(config: Config, store: Store, kind: str | None, project: str | None) -> Hold:
    """Nothing more starts there. Cards that are running go on to their end."""
    if project and project not in read_projects(config.projects_file):
        raise MeerkatError(f"There is no project {project!r}. See which there are with: meerkat project list")
    subject, flag = "Meerkat", ""
    if kind or project:
        subject, flag = (kind, f" --kind {kind}") if kind else (f"Project {project}", f" --project {project}")
    hold = Hold(_scope(kind, project), PAUSED, f"{subject} is paused. Go on with: meerkat resume{flag}")
    with store.change():
        store.holds.place(hold)
    control.wake(config.state)
    return hold


def resume(config: Config, store: Store, kind: str | None, project: str | None) -> list[Hold]:
    """With neither a kind nor a project, every pause ends."""
    scope = _scope(kind, project)
    with store.change():
        lifted = [hold for hold in store.holds.all() if hold.cause == PAUSED and scope in (hold.scope, EVERYTHING)]
        for hold in lifted:
            store.holds.lift(hold)
    control.wake(config.state)
    return lifted


def _scope(kind: str | None, project: str | None) -> str:
    if kind and project:
        raise UsageError("Give either --kind or --project.")
    return f"kind:{kind}" if kind else f"project:{project}" if project else EVERYTHING
