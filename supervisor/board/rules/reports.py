"""The shape of a delivery report, and the gates that it meets when it is handed in."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from supervisor.board.inputs import is_text
from supervisor.board.model import Task
from supervisor.board.refusals import refusal
from supervisor.foundation.vocabulary import Json

MAX_CONCLUSION_LENGTH = 16_384
MAX_ITEMS = 64
MAX_LIST_BYTES = 64 * 1024
CUT_LENGTH = 512
SHORTFALLS = ("partial", "not_met")
ITEM_STATUSES = ("met", "not_applicable", *SHORTFALLS)

# For each field: a test of its value, and the words for what the test wants.
_Shape = dict[str, tuple[Callable[[Any], object], str]]
_TEXT = (is_text, "text that is not blank")
_OPTIONAL_TEXT = (lambda value: value is None or isinstance(value, str), "text")
_LIST = (lambda value: isinstance(value, list) and 0 < len(value) <= MAX_ITEMS, f"a list of 1 to {MAX_ITEMS} objects")
_REPORT: _Shape = {
    "conclusion": (
        lambda value: is_text(value) and len(value) <= MAX_CONCLUSION_LENGTH,
        f"text of 1 to {MAX_CONCLUSION_LENGTH} characters",
    ),
    "acceptance": _LIST,
    "evidence": _LIST,
    "leftovers": _OPTIONAL_TEXT,
    "seg": _OPTIONAL_TEXT,
    "round": (lambda value: value is None or type(value) is int, "an integer"),
    "author": (
        lambda value: value is None or (isinstance(value, dict) and all(map(is_text, map(value.get, ("kind", "id"))))),
        "an object with kind and id",
    ),
}
_ITEM: _Shape = {
    "text": _TEXT,
    "status": (lambda value: value in ITEM_STATUSES, f"one of: {', '.join(ITEM_STATUSES)}"),
    "note": _OPTIONAL_TEXT,
    "ref": _OPTIONAL_TEXT,
}
_ANCHORS: dict[str, _Shape] = {
    "commit": {
        "sha": (lambda value: is_text(value) and re.fullmatch("[0-9a-f]{7,40}", value), "7 to 40 lower-case hex digits")
    },
    "path": {"path": _TEXT},
    "command": {"cmd": _TEXT, "exit_code": (lambda value: type(value) is int, "an integer")},
    "coverage": {
        "lines": (lambda value: type(value) in (int, float) and 0 <= value <= 100, "a number from 0 to 100"),
        "scope": _OPTIONAL_TEXT,
    },
}
_ANCHOR_KIND: _Shape = {"kind": (lambda value: is_text(value) and value in _ANCHORS, f"one of: {', '.join(_ANCHORS)}")}


def parse_report(sent: Any) -> Json:
    """Return the report without unknown fields, or refuse it with all its faults at once."""
    if issues := list(_report_issues(sent)):
        summary = "; ".join(f"{issue['path']} {issue['message']}" for issue in issues[:3])
        raise refusal("REPORT_INVALID", f"The report is malformed: {summary}.", issues=issues)
    return {name: sent.get(name) for name in _REPORT} | {
        "acceptance": [_known(item, _ITEM) for item in sent["acceptance"]],
        "evidence": [_known(anchor, _anchor_shape(anchor)) for anchor in sent["evidence"]],
    }


def check_delivery(task: Task, report: Json) -> None:
    if report["round"] not in (None, task.delivery_round):
        message = f"The report is for round {report['round']}, but {task.identifier} is in round {task.delivery_round}."
        raise refusal("REPORT_ROUND_MISMATCH", message, round=task.delivery_round)
    if task.kind == "task":
        if has_anchor(report, "path") and not has_anchor(report, "commit"):
            raise refusal("DELIVERY_NEEDS_COMMIT", "The report names a path but no commit. Add a commit anchor.")
        if task.acceptance_mode != "off":
            check_citations(report)
    if bare := [item["text"] for item in items_with(report, "not_applicable") if not is_text(item.get("note"))]:
        raise refusal("REPORT_NOT_APPLICABLE_NOTE", "Give each not_applicable item a note that says why.", items=bare)


def check_citations(report: Json) -> None:
    def cites(item: Json) -> bool:
        numbers = re.findall(r"evidence\[([0-9]{1,9})\]", item.get("note", ""))
        return any(1 <= int(number) <= len(report["evidence"]) for number in numbers)

    if unsupported := [item["text"] for item in items_with(report, "met") if not cites(item)]:
        message = "The note of each met item must cite an anchor as evidence[n], counted from 1."
        raise refusal("ACCEPTANCE_INCOMPLETE", message, unsupported=unsupported)


def has_anchor(report: Json, kind: str) -> bool:
    return any(anchor["kind"] == kind for anchor in report["evidence"])


def items_with(report: Json, *statuses: str) -> list[Json]:
    return [item for item in report["acceptance"] if item["status"] in statuses]


def fitted(report: Json) -> Json:
    """The two lists within their size limit. Criteria stay whole, since the gate to done matches their text."""
    items, anchors = report["acceptance"], report["evidence"]

    def fits() -> bool:
        return len(json.dumps([items, anchors], ensure_ascii=False, separators=(",", ":")).encode()) <= MAX_LIST_BYTES

    if truncated := not fits():
        items = [{name: value for name, value in item.items() if name != "note"} for item in items]
        anchors = [
            {name: value[:CUT_LENGTH] if isinstance(value, str) else value for name, value in anchor.items()}
            for anchor in anchors
        ]
    while not fits():
        if len(anchors) == 1:
            raise refusal("REPORT_TOO_LARGE", f"The report's lists exceed {MAX_LIST_BYTES} bytes even when shortened.")
        anchors.pop()
    return {"acceptance": items, "evidence": anchors, "evidence_truncated": truncated}


def _report_issues(sent: Any) -> Iterator[Json]:
    yield from _issues(sent, _REPORT, "")
    if not isinstance(sent, dict):
        return
    items, anchors = (
        value[:MAX_ITEMS] if isinstance(value := sent.get(name), list) else [] for name in ("acceptance", "evidence")
    )
    for index, item in enumerate(items):
        yield from _issues(item, _ITEM, f"acceptance[{index}].")
    for index, anchor in enumerate(anchors):
        yield from _issues(anchor, _anchor_shape(anchor), f"evidence[{index}].")
    if any(isinstance(item, dict) and item.get("status") in SHORTFALLS for item in items):
        yield from _issues(sent, {"leftovers": (is_text, "given when an item is partial or not_met")}, "")


def _issues(value: Any, shape: _Shape, prefix: str) -> list[Json]:
    if not isinstance(value, dict):
        return [{"path": prefix.rstrip(".") or "report", "message": "must be an object"}]
    return [
        {"path": prefix + name, "message": f"must be {wanted}"}
        for name, (test, wanted) in shape.items()
        if not test(value.get(name))
    ]


def _anchor_shape(anchor: Any) -> _Shape:
    return _ANCHOR_KIND | _ANCHORS.get(str(anchor.get("kind")) if isinstance(anchor, dict) else "", {})


def _known(value: Json, shape: _Shape) -> Json:
    return {name: value[name] for name in shape if value.get(name) is not None}
