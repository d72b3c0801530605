"""A reply as the events of Anthropic Messages and of the other APIs."""

import json
import time
import uuid
from collections.abc import Callable, Iterator

from tests.support.mock_model.script import Json, Reply

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 200, 50
ALL_INPUT = INPUT_TOKENS + CACHED_TOKENS
SUBSCRIPTION_HEADERS = {
    "anthropic-ratelimit-unified-status": "allowed",
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
    "x-codex-primary-used-percent": "10",
    "x-codex-primary-window-minutes": "300",
}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def anthropic_events(model: str, reply: Reply) -> Iterator[Json]:
    usage = {
        "input_tokens": INPUT_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,  # as in the real API, the true count comes in message_delta
    }
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def anthropic_message(events: list[Json]) -> Json:
    """The same answer for a request that does not stream."""
    start, block_start, block_delta, _, end, _ = events
    message, block, delta = start["message"], block_start["content_block"], block_delta["delta"]
    block.update({"text": delta["text"]} if "text" in delta else {"input": json.loads(delta["partial_json"])})
    message["usage"].update(end["usage"])
    return {**message, **end["delta"], "content": [block]}


def responses_events(model: str, reply: Reply) -> Iterator[Json]:
    response = {"id": new_id("resp"), "object": "response", "created_at": int(time.time()), "model": model}
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
    item: Json
    empty: Json
    full: Json
    if reply.source:
        item = {"type": "custom_tool_call", "id": new_id("ctc"), "call_id": new_id("call"), "name": reply.tool}
        empty, full = {"input": ""}, {"input": reply.source}
        delta = {"type": "response.custom_tool_call_input.delta", "delta": reply.source}
    elif reply.tool:
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": reply.tool}
        empty, full = {"arguments": ""}, {"arguments": arguments}
        delta = {"type": "response.function_call_arguments.delta", "delta": arguments}
    else:
        item = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        empty = {"content": []}
        full = {"content": [{"type": "output_text", "text": reply.text, "annotations": []}]}
        delta = {"type": "response.output_text.delta", "delta": reply.text}
    done = {**item, **full, "status": "completed"}
    yield {"type": "response.output_item.added", "output_index": 0, "item": {**item, **empty}}
    yield {**delta, "item_id": item["id"], "output_index": 0, "content_index": 0}
    yield {"type": "response.output_item.done", "output_index": 0, "item": done}
    usage = {
        "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": [done], "usage": usage},
    }


def chat_events(model: str, reply: Reply) -> Iterator[Json]:
    head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "created": int(time.time()), "model": model}
    function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
    calls = [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]
    said = {"role": "assistant", **({"tool_calls": calls} if reply.tool else {"content": reply.text})}
    for delta, reason in ((said, None), ({}, "tool_calls" if reply.tool else "stop")):
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
    usage = {"prompt_tokens": ALL_INPUT, "completion_tokens": OUTPUT_TOKENS, "total_tokens": ALL_INPUT + OUTPUT_TOKENS}
    yield {**head, "choices": [], "usage": {**usage, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}}


def gemini_events(model: str, reply: Reply) -> Iterator[Json]:
    part = {"functionCall": {"name": reply.tool, "args": reply.arguments}} if reply.tool else {"text": reply.text}
    usage = {"promptTokenCount": ALL_INPUT, "cachedContentTokenCount": CACHED_TOKENS}
    usage |= {"candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": ALL_INPUT + OUTPUT_TOKENS}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"responseId": new_id("resp"), "modelVersion": model, "candidates": [candidate], "usageMetadata": usage}


APIS: dict[str, Callable[[str, Reply], Iterator[Json]]] = {
    "messages": anthropic_events,
    "responses": responses_events,
    "completions": chat_events,
    "gemini": gemini_events,
}
