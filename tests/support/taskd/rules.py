"""The protocol's tables and gates. Pure."""

import re
import unicodedata

FINISHED = ("done", "canceled")
PRIORITIES = ("low", "medium", "high", "urgent")
MODES = ("off", "auto", "human")
AWAITING_REASONS = ("E1", "E2", "E3", "E4", "E5")
BLOCKED_REASONS = ("clarify", "decision", "dependency", "out_of_bounds", "defect", "external", "resource", "unknown")
COMMENT_KINDS = ("note", "discuss", "decision", "confirm", "confirm_request", "change", "defect", "question")
SESSION_STATUSES = ("running", "closed", "failed")
UNMET = ("partial", "not_met")

MOVES = {
    "backlog": ("todo", "canceled"),
    "todo": ("in_progress", "backlog", "blocked", "canceled"),
    "in_progress": ("in_review", "blocked", "awaiting", "todo", "canceled", "backlog"),
    "awaiting": ("in_progress", "todo", "canceled"),
    "in_review": ("done", "in_progress", "blocked", "canceled"),
    "blocked": ("todo", "in_progress", "in_review", "canceled", "backlog"),
    "done": ("todo",),
    "canceled": ("todo",),
}
LATEST_MOVES = {("in_progress", "backlog"), ("in_review", "canceled"), ("blocked", "backlog")}

HTTP_STATUSES = {
    400: "VALIDATION_FAILED",
    404: "NOT_FOUND",
    422: "REPORT_REQUIRED REPORT_INVALID REPORT_NOT_APPLICABLE_NOTE DELIVERY_NEEDS_COMMIT QUESTION_REQUIRED "
    "SELF_REFERENCE RELATION_CYCLE CHAIN_TOO_LONG FANIN_TOO_HIGH CROSS_PROJECT_RELATION RELATION_DIRECTION_INVALID",
    500: "EXECUTION_STATE_CORRUPT",
}


class Refusal(Exception):
    def __init__(self, code, message, *, http=None, **details):
        super().__init__(message)
        self.code, self.details = code, details
        self.http = http or next((status for status, codes in HTTP_STATUSES.items() if code in codes.split()), 409)

    def wire(self):
        return {"code": self.code, "message": str(self), "http": self.http, "details": self.details, "hint": None}


def require(condition, message, code="VALIDATION_FAILED", **details):
    if not condition:
        raise Refusal(code, message, **details)


def one_of(name, value, choices):
    require(value in choices, f"{name} is {value!r}, and not one of {choices}")
    return value


def is_text(value):
    return isinstance(value, str) and bool(value.strip())


def has_reason(body):
    return is_text(body.get("reason")) and len(body["reason"].strip()) >= 8


def folded(text):
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def check_version(task, body):
    require(body.get("if_version", task["version"]) == task["version"], "the card has changed", "VERSION_CONFLICT")


def check_fields(fields, is_latest):
    """The fields that creating and patching have in common."""
    require(is_text(fields["title"]), "a title is needed")
    require(isinstance(fields["description"], str), "a description is text")
    require(isinstance(fields["meta"], dict), "meta is an object")
    one_of("priority", fields["priority"], PRIORITIES)
    one_of("kind", fields["kind"], ("task", "epic", "review") if is_latest else ("task", "epic"))
    one_of("acceptance_mode", fields["acceptance_mode"], MODES)
    labels = texts(fields["labels"], 32)
    require(all(len(label) <= 64 for label in labels), "a label is too long")


def texts(value, most):
    require(isinstance(value, list) and all(map(is_text, value)), f"{value!r} is no list of texts")
    require(len(value) <= most, f"the list has more than {most} entries")
    return value


def check_transition(task, to, is_latest):
    status = task["status"]
    allowed = [each for each in MOVES[status] if is_latest or (status, each) not in LATEST_MOVES]
    if status == "todo" and task["role"] == "epic":
        allowed.append("in_review")
    if status == "in_progress" and task["acceptance_mode"] == "off" and task["role"] != "review":
        allowed.append("done")
    if status in FINISHED:
        require(to in allowed and task["role"] != "review", f"the card is {status}", "TERMINAL_STATE")
    require(to in allowed, f"no move leads from {status} to {to}", "INVALID_TRANSITION", allowed=allowed)


ANCHORS = {
    "commit": {"sha": lambda sha: isinstance(sha, str) and re.fullmatch(r"[0-9a-f]{7,40}", sha)},
    "path": {"path": is_text},
    "command": {"cmd": is_text, "exit_code": lambda code: type(code) is int},
    "coverage": {"lines": lambda lines: type(lines) in (int, float) and 0 <= lines <= 100, "scope": lambda _: True},
}


def unlisted_in_report(report):
    if not isinstance(report, dict):
        return set()
    extra = report.keys() - {"conclusion", "acceptance", "evidence", "leftovers", "round", "author", "seg"}
    for item in _objects(report.get("acceptance")):
        extra |= item.keys() - {"text", "status", "note", "ref"}
    for anchor in _objects(report.get("evidence")):
        extra |= anchor.keys() - {"kind", *ANCHORS.get(anchor.get("kind"), ())}
    return extra


def check_report_shape(report):
    report = report if isinstance(report, dict) else {}
    items, anchors = _objects(report.get("acceptance")), _objects(report.get("evidence"))
    is_sound = {
        "conclusion": is_text(report.get("conclusion")) and len(report["conclusion"]) <= 16_384,
        "acceptance": 1 <= len(items) <= 64 and all(map(_is_item, items)),
        "evidence": 1 <= len(anchors) <= 64 and all(map(_is_anchor, anchors)),
        "leftovers": is_text(report.get("leftovers")) or all(item.get("status") not in UNMET for item in items),
    }
    issues = [{"path": path, "message": "malformed"} for path, sound in is_sound.items() if not sound]
    require(not issues, f"the report is malformed: {issues}", "REPORT_INVALID", issues=issues)


def check_delivery(task, report):
    this_round = task["delivery_round"]
    require(report.get("round", this_round) == this_round, "that is another round", "REPORT_ROUND_MISMATCH")
    for item in report["acceptance"]:
        is_explained = item["status"] != "not_applicable" or is_text(item.get("note"))
        require(is_explained, "say why it does not apply", "REPORT_NOT_APPLICABLE_NOTE")
    if task["role"] == "task":
        kinds = _anchor_kinds(report)
        require("path" not in kinds or "commit" in kinds, "a path needs its commit", "DELIVERY_NEEDS_COMMIT")
        uncited = [] if task["acceptance_mode"] == "off" else _uncited(report)
        require(not uncited, "a met item cites nothing", "ACCEPTANCE_INCOMPLETE", unsupported=uncited)


def check_coverage(task, report):
    require(report or not task["acceptance"], "this round has no report", "ACCEPTANCE_UNVERIFIED")
    if report:
        missing = _unanswered(task["acceptance"], report)
        blocking = [item["text"] for item in report["acceptance"] if item["status"] in UNMET]
        is_met = not (missing or blocking)
        require(is_met, "criteria are open", "ACCEPTANCE_INCOMPLETE", missing=missing, blocking=blocking, extra=[])


def verdict_of(report):
    found = report and re.fullmatch(r"VERDICT: (APPROVE|REJECT)", report["conclusion"].partition("\n")[0])
    return found[1] if found else None


def is_approval(report, criteria):
    if verdict_of(report) != "APPROVE":
        return False
    return "command" in _anchor_kinds(report) and not _uncited(report) and not _unanswered(criteria, report)


def _objects(value):
    return value if isinstance(value, list) and all(isinstance(each, dict) for each in value) else []


def _is_item(item):
    return is_text(item.get("text")) and item.get("status") in ("met", "not_applicable", *UNMET)


def _is_anchor(anchor):
    tests = ANCHORS.get(anchor.get("kind"))
    return bool(tests) and all(test(anchor.get(name)) for name, test in tests.items())


def _anchor_kinds(report):
    return {anchor["kind"] for anchor in report["evidence"]}


def _uncited(report):
    def cites(item):
        numbers = [int(number) for number in re.findall(r"evidence\[(\d+)\]", item.get("note") or "")]
        return numbers and all(1 <= number <= len(report["evidence"]) for number in numbers)

    return [item["text"] for item in report["acceptance"] if item["status"] == "met" and not cites(item)]


def _unanswered(criteria, report):
    answered = {folded(item["text"]) for item in report["acceptance"]}
    return [criterion for criterion in criteria if folded(criterion) not in answered]
