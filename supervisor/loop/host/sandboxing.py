"""Whether a job's runs are confined."""

from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, ProjectCheckout
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.projects import Project
from supervisor.loop.host.projects import project_of

PAUSE = 30
ALL_BUT_SCRIPT = "all but the script"


def for_card(checkout: ProjectCheckout, card: Card) -> ProjectCheckout:
    """A script is the user's own command, so it is confined only if its card asks for that."""
    if card.wants_sandbox:
        return replace(checkout, own_sandbox="on", sandbox_terms=checkout.sandbox_terms or "on")
    return replace(checkout, own_sandbox="off", sandbox_terms="") if card.script else checkout


def on_agents_work(checkout: ProjectCheckout, projects: ProjectCheckout) -> ProjectCheckout:
    """For a script card that starts from an agent's commits. Its set-up, hooks and checks run that agent's code."""
    is_exempt = checkout.own_sandbox == "off"
    return (
        replace(checkout, own_sandbox=ALL_BUT_SCRIPT, sandbox_terms=projects.sandbox_terms) if is_exempt else checkout
    )


def mode_of(config: Config, job: JobRecord, now: float) -> tuple[str, Project]:
    """The job's mode, and its project, as they are now. A project that cannot be read is no permission."""
    checkout = job.spec.checkout
    own = checkout.own_sandbox
    if checkout.recipe.is_untrusted:  # what the user has not seen runs only confined, even around their own script
        own = "on" if own not in ("off", ALL_BUT_SCRIPT) or job.step != Phase.WORK else own
    if own == "off" or (own == ALL_BUT_SCRIPT and job.step == Phase.WORK):
        return "off", Project(job.project)
    try:
        project = project_of(config, job) or Project(job.project, sandbox="on" if checkout.sandbox_terms else None)
        if project.fault:
            raise ConfigError(project.fault)
    except ConfigError as error:
        if checkout.sandbox_terms or config.loop.sandbox != "off":
            raise must_wait(error, now) from None
        project = Project(job.project)
    return "on" if own == "on" else project.sandbox or config.loop.sandbox, project


def wait_for(error: MeerkatError, now: float) -> Wait:
    reason = f"It cannot be confined, so it does not run. {error.message.rstrip('.')}."
    return Wait.of(WaitCode.SANDBOX, reason, until=now + PAUSE, remedy=error.remedy)


def must_wait(error: MeerkatError, now: float) -> MustWait:
    return MustWait(wait_for(error, now))
