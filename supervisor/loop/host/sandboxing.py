"""Whether a job's runs are confined."""

from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, ProjectCheckout
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.projects import Project
from supervisor.loop.host.projects import project_of

PAUSE = 30


def for_card(checkout: ProjectCheckout, card: Card) -> ProjectCheckout:
    """A script is the user's own command, so it is confined only if its card asks for that."""
    if card.wants_sandbox:
        return replace(checkout, own_sandbox="on", sandbox_terms=checkout.sandbox_terms or "on")
    return replace(checkout, own_sandbox="off", sandbox_terms="") if card.script else checkout


def mode_of(config: Config, job: JobRecord, now: float) -> tuple[str, Project]:
    """The job's mode, and its project, as they are now. A project that cannot be read is no permission."""
    checkout = job.spec.checkout
    if checkout.own_sandbox == "off":
        return "off", Project(job.project)
    try:
        project = project_of(config, job) or Project(job.project, sandbox="on" if checkout.sandbox_terms else None)
        if project.fault:
            raise ConfigError(project.fault)
    except ConfigError as error:
        if checkout.sandbox_terms or config.loop.sandbox != "off":
            raise must_wait(error, now) from None
        project = Project(job.project)
    return checkout.own_sandbox or project.sandbox or config.loop.sandbox, project


def wait_for(error: MeerkatError, now: float) -> Wait:
    reason = f"It cannot be confined, so it does not run. {error.message}"
    return Wait.of(WaitCode.SANDBOX, reason, until=now + PAUSE, remedy=error.remedy)


def must_wait(error: MeerkatError, now: float) -> MustWait:
    return MustWait(wait_for(error, now))
