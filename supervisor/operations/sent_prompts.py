"""What a card's agents were told, for ``show --prompt``."""

from loopstate.ledger import Run
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Json
from supervisor.loop.host.secrets import secrets_to_hide
from supervisor.operations.views import find_record


async def sent_prompts(config: Config, store: Store, ref: str) -> Json:
    """The prompt of each agent's turn, reviewers' included, oldest first. ``note`` says why there is none."""
    card_id, job = await find_record(config, store, ref)
    name, config = job.identifier if job else ref, config.hiding(await secrets_to_hide(config, job))
    prompts = [_prompt(config, run) for run in store.ledger.runs_of_card(card_id) if run.is_agent]
    why = "It is a script card." if job and job.spec.card.script else "No agent has started on it here."
    return {
        "identifier": name,
        "prompts": prompts,
        "note": None if prompts else f"No prompt was sent for {name}. {why}",
    }


def _prompt(config: Config, run: Run) -> Json:
    folder, text, note = config.state.run_folder(run.id), None, None
    try:
        text = config.redact(folder.prompt.read_bytes().decode(errors="replace"))
    except FileNotFoundError:
        is_deleted = run.ended_at and not folder.path.exists()
        note = "This prompt was deleted after the RETENTION time." if is_deleted else "This run was sent no prompt."
    except OSError as error:
        raise MeerkatError(f"Cannot read {folder.prompt}: {error.strerror}. Make that file readable.") from None
    facts = {"run": run.id, "lane": run.lane, "kind": run.kind, "started_at": to_iso(run.started_at)}
    return {**facts, "text": text, "note": note}
