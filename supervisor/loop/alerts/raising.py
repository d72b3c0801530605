"""Storing an alert for the notifier, once for each cause."""

from loopstate.alerts import Alert
from loopstate.lifecycle.record import CardWarning, JobRecord
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime


def raise_alert(runtime: Runtime, alert: Alert, *, is_logged: bool = False) -> None:
    """Store the alert and log it, unless the caller logs the same news. Call it inside a change of the store."""
    if not runtime.store.alerts.has(alert.key):
        runtime.store.alerts.add(alert, runtime.clock(), to_send=runtime.config.loop.notify is not None)
        if not is_logged:
            log.warning(alert.message)


def question_alert(card: str, question: str, key: str) -> Alert:
    message = f"{card} asks: {question}\nAnswer with: meerkat answer {card} TEXT"
    return Alert(f"question:{key}", "question", message, card)


def target_moved_alert(job: JobRecord, warning: CardWarning) -> Alert:
    message = f"{job.identifier}: {warning.text}\nSee it with: meerkat show {job.identifier}"
    return Alert(f"{warning.code}:{job.id}:{job.spec.claim.mark}", "blocked", message, job.identifier)


def damage_alert(project: str, job: JobRecord | None, warning: CardWarning, cause: str) -> Alert:
    """Every run that was alive sees the same damage, so the key names no card. A base check has no card at all."""
    card = job.identifier if job else None
    return Alert(f"{warning.code}:{cause}", "blocked", f"{card or f'Project {project}'}: {warning.text}", card)
