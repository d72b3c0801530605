"""A stand-in for claude that keeps records of its own, so that the verdict does not rest on Meerkat's word.

    python -I -S agent.py RECORDS SEED CLAUDE_ARGUMENTS...

As a worker it writes "CARD draft" to cards/CARD, or "CARD final" once a reviewer or ``check.sh`` has found fault. As a
reviewer it rejects the draft if RECORDS/CARD.strict exists. It appends to RECORDS/events, as ``records.py`` describes.
"""

import fcntl
import json
import os
import random
import signal
import sys
import time

THINKING_SECONDS = (0.05, 0.5)
STRAY_SHARE = 0.2
STRAY_SECONDS = 3600
COMMITTING_SHARE = 0.5
FINDINGS = "This is only a draft."


def emit(kind: str, **fields: object) -> None:
    os.write(1, json.dumps({"type": kind, **fields}).encode() + b"\n")


def new_conversation() -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def shell(command: str) -> str:
    with os.popen(command) as output:
        return output.read().strip()


def read_task(records: str, name: str, prompt: str) -> dict[str, str]:
    diff = f"{os.path.dirname(os.environ['MEERKAT_BRIEF'])}/changes.diff"
    if not os.path.exists(diff):
        if FINDINGS in prompt:
            os.close(os.open(f"{records}/{name}.told", os.O_CREAT))
        return {"card": name, "work": f"{name} {'final' if os.path.exists(f'{records}/{name}.told') else 'draft'}"}
    with open(diff) as file:
        (work,) = [line[1:].strip() for line in file if line.startswith("+") and not line.startswith("+++")]
    card, version = work.split()
    verdict = "REJECT" if version == "draft" and os.path.exists(f"{records}/{card}.strict") else "APPROVE"
    return {"card": card, "work": work, "commit": shell("git rev-parse HEAD"), "review": name, "verdict": verdict}


def carry_out(task: dict[str, str], chance: random.Random) -> None:
    call = os.urandom(8).hex()
    block = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "work"}}
    usage = {"input_tokens": 10, "output_tokens": 1}
    emit("assistant", message={"id": call, "model": "claude-sonnet-4-6", "content": [block], "usage": usage})
    if chance.random() < STRAY_SHARE:
        os.posix_spawnp("sleep", ["sleep", str(STRAY_SECONDS)], os.environ, setsid=True)
    time.sleep(chance.uniform(*THINKING_SECONDS) / 2)
    if "review" not in task:
        with open(f"cards/{task['card']}", "w") as file:
            file.write(f"{task['work']}\n")
        if chance.random() < COMMITTING_SHARE:
            shell("git add cards && git -c maintenance.auto=false commit --message Work")
    emit("user", message={"content": [{"type": "tool_result", "tool_use_id": call, "content": "done"}]})
    time.sleep(chance.uniform(*THINKING_SECONDS) / 2)


def main(records: str, seed: str, *arguments: str) -> int:
    if "--version" in arguments:
        print("0.0.0 (stub)")
        return 0
    name, checkout = os.environ["MEERKAT_CARD"], os.environ["MEERKAT_PROJECT_DIR"]
    task = read_task(records, name, sys.stdin.read())
    events = os.open(f"{records}/events", os.O_WRONLY | os.O_APPEND)

    def record(event: str, **more: object) -> None:
        fields = {"event": event, "run": os.environ["MEERKAT_RUN"], "checkout": checkout, **task, **more}
        os.write(events, json.dumps(fields).encode() + b"\n")

    # The lock is not inherited, so it lasts exactly as long as this process.
    try:
        fcntl.flock(os.open(f"{records}/{name}.lock", os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        record("overlap")
    is_resuming = "--resume" in arguments
    record("resume" if is_resuming else "start", is_confined=not os.path.exists(f"{checkout}/README"))
    conversation = arguments[arguments.index("--resume") + 1] if is_resuming else new_conversation()
    try:
        emit("system", subtype="init", session_id=conversation)
        carry_out(task, random.Random(f"{seed} {name} {is_resuming}"))
    except BrokenPipeError:
        return 1
    result = {"APPROVE": "VERDICT: APPROVE", "REJECT": f"VERDICT: REJECT\n{FINDINGS}", "": "Done."}
    is_late = task["card"] in os.listdir(f"{checkout}/cards")  # which fails if a sandbox hides the folder
    # The result and its record must agree, so a stop may not come between them.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        emit("result", subtype="success", is_error=False, result=result[task.get("verdict", "")], total_cost_usd=0.0001)
    except BrokenPipeError:
        record("unheard")
        return 1
    record("finish", is_late=is_late)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
