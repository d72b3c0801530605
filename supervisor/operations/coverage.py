"""Whether a card's checks and verdict are about the commits that its views show. Pure.

``tip`` is where the card's branch stands now, or GONE, or None if that is not known.
"""

from loopstate.lifecycle.record import CardWarning, JobRecord
from loopstate.lifecycle.states import Failed, Lane, Phase, Succeeded
from supervisor.foundation.vocabulary import Json

GONE = ""


def shown_commit(job: JobRecord, tip: str | None) -> str | None:
    """The commit that has landed, or else the branch's."""
    accepted = job.accepted.tip if job.accepted else None
    return accepted if job.has_landed else tip or accepted


def has_moved(job: JobRecord, tip: str | None) -> bool:
    """Whether another commit is shown than the one that was delivered and reviewed."""
    return job.delivery is not None and shown_commit(job, tip) != job.delivery.tip


def checks_of(job: JobRecord, landing: JobRecord | None, tip: str | None) -> Json | None:
    """What the checks last said of the commit that is shown. None before the delivery."""
    if job.delivery is None or job.lane == Lane.RESEARCHER or job.work.found_nothing:
        return None
    if landing and landing.subject.tip == shown_commit(job, tip):
        counts = {"passed": landing.work.checks_passed, "total": len(landing.recipe.verify)}
        if isinstance(landing.state, Failed) and landing.state.step == Phase.CHECK:
            return {"outcome": "failed", **counts}
        if isinstance(landing.state, Succeeded) and landing.work.checks_passed:
            return {"outcome": "passed", **counts}
    passed = 0 if has_moved(job, tip) else job.work.checks_passed
    return {"outcome": "passed" if passed else "unchecked", "passed": passed, "total": len(job.recipe.verify)}


def branch_warning(job: JobRecord, tip: str | None) -> CardWarning | None:
    """Say so if the branch is not where it was delivered, or accepted."""
    delivered, accepted = job.delivery and job.delivery.tip, job.accepted and job.accepted.tip
    if not (delivered and accepted):
        return None
    if tip == GONE and job.is_delivered and not job.has_landed:
        bring_back = f"git branch {job.spec_about().subjects[0].branch} {accepted}"
        return CardWarning("branch_gone", f"The branch is gone. Bring it back with: {bring_back}", commit=accepted)
    if tip and tip != accepted and job.has_landed:
        text = f"What landed ends at {accepted[:10]}. The branch has moved to {tip[:10]}, and that has not landed."
    elif tip and tip != accepted and job.is_accepted:
        text = (
            f"The branch has moved to {tip[:10]} since {accepted[:10]} was accepted. "
            "What is new does not land unless you accept again."
        )
    elif has_moved(job, tip):
        text = (
            f"The branch has moved to {str(shown_commit(job, tip))[:10]} since it was delivered at {delivered[:10]}. "
            "The card's report and its review are about the earlier commit."
        )
    else:
        return None
    return CardWarning("branch_moved", text, commit=tip or accepted)
