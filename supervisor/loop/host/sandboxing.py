"""Whether a job's runs are confined."""

from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, ProjectCheckout
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.project_file import entries_to_trust
from supervisor.foundation.projects import Project
from supervisor.loop.host.projects import needs_trust, project_of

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
    is_own_script = checkout.own_sandbox in ("off", ALL_BUT_SCRIPT) and job.step == Phase.WORK
    is_exempt = is_own_script or checkout.own_sandbox == "off"
    if is_exempt and not job.recipe.untrusted:
        return "off", Project(job.project)
    try:
        project = project_of(config, job) or Project(job.project, sandbox="on" if checkout.sandbox_terms else None)
        if project.fault:
            raise ConfigError(project.fault)
    except ConfigError as error:
        if checkout.sandbox_terms or config.loop.sandbox != "off":
            raise must_wait(error, now) from None
        project = Project(job.project)
    mode = "on" if checkout.own_sandbox == "on" else project.sandbox or config.loop.sandbox
    # What the user has not seen is used only confined. Their own script meets nothing of it but the copied files.
    unseen = [each for each in job.recipe.untrusted if each not in project.trusted]
    if not (
        unseen := [each for each in unseen if not is_own_script or each in entries_to_trust({"copy": job.recipe.copy})]
    ):
        return "off" if is_exempt else mode, project
    if mode == "off" or is_own_script:
        refusal = needs_trust(project.name, unseen)
        raise MustWait(Wait.of(WaitCode.SANDBOX, refusal.message, until=now + PAUSE, remedy=refusal.remedy))
    return "on", project


def wait_for(error: MeerkatError, now: float) -> Wait:
    reason = f"It cannot be confined, so it does not run. {error.message.rstrip('.')}."
    return Wait.of(WaitCode.SANDBOX, reason, until=now + PAUSE, remedy=error.remedy)


def must_wait(error: MeerkatError, now: float) -> MustWait:
    return MustWait(wait_for(error, now))
