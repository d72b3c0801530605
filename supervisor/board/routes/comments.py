"""Comments. They are never edited, and a human's answers a card that is waiting."""

from loopstate.timestamps import from_iso, to_iso
from supervisor.board.refusals import invalid
from supervisor.board.routes.call import Call
from supervisor.board.rules.transitions import moved
from supervisor.foundation.vocabulary import Json, Status

COMMENT_KINDS = ("note", "discuss", "decision", "confirm", "confirm_request", "change", "defect", "question")


def add_comment(call: Call) -> Json:
    body, task = call.body, call.task()
    body.required("body")
    # Untrimmed, because indentation means something in Markdown.
    comment = call.comment(task, body.choice("kind", COMMENT_KINDS, "note"), body.fields["body"], body.texts("refs"))
    if task.status == Status.AWAITING and call.actor.is_human:
        call.save(moved(task, Status.TODO, call.now))
        call.record("task_resumed", task.id, {"commentId": comment["id"], "from": task.status, "to": Status.TODO})
    return {"comment": comment}


def list_comments(call: Call) -> Json:
    query = call.query
    comments = call.store.comments.of(
        call.task(),
        kind=query.text("kind"),
        after=_in_utc(after) if (after := query.text("after")) else None,
        newest_first=query.newest_first(),
        limit=query.number("limit", 500, low=1),
    )
    return {"comments": comments}


def _in_utc(timestamp: str) -> str:
    try:
        if (seconds := from_iso(timestamp)) is not None:
            return to_iso(seconds)
    except (ValueError, OverflowError):
        pass  # an offset carried it beyond the years that Python knows
    raise invalid("after", "must be an ISO 8601 timestamp")
