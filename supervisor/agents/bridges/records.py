"""What the bridges print, as events. Pure. A profile adds what is particular to its agent."""

import json
from collections.abc import Iterator

from supervisor.agents import events, fields
from supervisor.agents.causes import diagnose
from supervisor.agents.events import Cause, Event, Failure, Usage
from supervisor.agents.reading import NO_ANSWER
from supervisor.foundation.vocabulary import Json

AUTH_REQUIRED = -32000


def parse(record: Json, *, names_model: bool = True) -> Iterator[Event]:
    """Without ``names_model`` the tokens stay unpriced."""
    text = fields.text(record.get("text"))
    match record.get("type"):
        case "started":  # a plain CLI announces no tool, so it may be inside one at any time
            yield events.ToolStarted("run", "", "")
        case "session":
            yield events.Opened(fields.name(record.get("id")))
        case "said" if text.strip():
            yield events.Said(text)
        case "denied":
            yield events.ToolDenied(fields.name(record.get("name")) or "a tool")
        case "tool":
            call = fields.mapping(record.get("call"))
            summary = fields.summary(call.get("rawInput")) or fields.clip(fields.text(call.get("title")))
            yield events.ToolStarted(
                fields.name(call.get("toolCallId")), fields.name(call.get("kind")) or "tool", summary
            )
        case "update":
            yield from _update(update_in(record))
        case "answer":
            yield events.Finished(text)
        case "result":
            if (usage := usage_in(record.get("usage"))) != Usage():
                yield events.Billed(usage, fields.name(record.get("model")) if names_model else "")
            yield _outcome(fields.name(record.get("stop")), text)
        case "error":
            yield events.Failed(failure_in(record))


def update_in(record: Json) -> Json:
    return fields.mapping(record.get("update"))


def usage_in(figures: object) -> Usage:
    """Agents differ in whether input includes what was cached, and output what was thought. The total tells."""
    usage = fields.mapping(figures)
    given, output = fields.tokens(usage, "inputTokens"), fields.tokens(usage, "outputTokens")
    cached, written = fields.tokens(usage, "cachedReadTokens"), fields.tokens(usage, "cachedWriteTokens")
    thought, total = fields.tokens(usage, "thoughtTokens"), fields.tokens(usage, "totalTokens")
    if total in (given + cached + written + output, given + cached + written + output + thought) or cached > given:
        given += cached + written
    return Usage(given - cached, cached, output + thought * (total >= given + output + thought))


def failure_in(error: Json) -> Failure:
    data = error.get("data")
    details = fields.text(fields.mapping(data).get("details")) or fields.text(data)
    message = fields.text(error.get("message"))
    words = details if message == "Internal error" and details else f"{message} {details}".strip()
    if error.get("code") == AUTH_REQUIRED:
        return Failure(Cause.LOGIN, fields.clip(words))
    if error.get("method") == "session/load":
        return Failure(Cause.UNKNOWN_CONVERSATION, fields.clip(words))
    if error.get("method") in ("session/set_model", "session/set_config_option"):
        return Failure(
            Cause.OTHER,
            fields.clip(
                f"The model could not be set ({words}). Change it, or remove it with: meerkat edit CARD --model ''"
            ),
        )
    return diagnose(words, fields.http_status(error.get("code")), fields.clip(json.dumps(data)) if data else "")


def _outcome(stop: str, text: str) -> Event:
    if stop == "cancelled":  # by us, so the keeper knows why
        return events.Attempted(NO_ANSWER)
    if stop != "end_turn":
        return events.Failed(Failure(Cause.OTHER, f"The model stopped: {stop or 'it did not say why'}"))
    return events.Finished(text) if text.strip() else events.Failed(NO_ANSWER)


def _update(update: Json) -> Iterator[Event]:
    kind, call_id = update.get("sessionUpdate"), fields.name(update.get("toolCallId"))
    if kind == "tool_call":
        yield events.ToolStarted(call_id, "", "")
    if kind in ("tool_call", "tool_call_update") and update.get("status") in ("completed", "failed"):
        output = fields.prose([each.get("content") for each in fields.mappings(update.get("content"))])
        yield events.ToolEnded(call_id, output, update["status"] == "failed")
    cost = fields.mapping(update.get("cost"))
    if kind == "usage_update" and cost.get("currency") == "USD" and (usd := fields.dollars(cost.get("amount"))):
        yield events.Charged(usd)
