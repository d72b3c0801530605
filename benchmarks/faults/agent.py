"""A stand-in for claude that keeps records of its own, so that the verdict does not rest on Meerkat's word.

    python -I -S agent.py RECORDS SEED CLAUDE_ARGUMENTS...

It appends lines of ``EVENT CARD RUN`` to RECORDS/events:

    start, resume   it began a conversation, or went on with one
    overlap         another agent had this card's lock
    finish          its result was written to standard output, whether or not anyone then read it
    unheard         its work was done, but standard output was closed, so it could give no result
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


def emit(kind: str, **fields: object) -> None:
    os.write(1, json.dumps({"type": kind, **fields}).encode() + b"\n")


def new_conversation() -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def work(card: str, chance: random.Random) -> None:
    call = os.urandom(8).hex()
    block = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "work"}}
    usage = {"input_tokens": 10, "output_tokens": 1}
    emit("assistant", message={"id": call, "model": "claude-sonnet-4-6", "content": [block], "usage": usage})
    if chance.random() < STRAY_SHARE:
        os.posix_spawnp("sleep", ["sleep", str(STRAY_SECONDS)], os.environ, setsid=True)
    time.sleep(chance.uniform(*THINKING_SECONDS) / 2)
    with open(f"{card}.txt", "a") as file:
        file.write("done\n")
    emit("user", message={"content": [{"type": "tool_result", "tool_use_id": call, "content": "done"}]})
    time.sleep(chance.uniform(*THINKING_SECONDS) / 2)


def main(records: str, seed: str, *arguments: str) -> int:
    if "--version" in arguments:
        print("0.0.0 (stub)")
        return 0
    card = os.environ["MEERKAT_CARD"]
    events = os.open(f"{records}/events", os.O_WRONLY | os.O_APPEND)

    def record(event: str) -> None:
        os.write(events, f"{event} {card} {os.environ['MEERKAT_RUN']}\n".encode())

    # The lock is not inherited, so it lasts exactly as long as this process.
    try:
        fcntl.flock(os.open(f"{records}/{card}.lock", os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        record("overlap")
    is_resuming = "--resume" in arguments
    record("resume" if is_resuming else "start")
    sys.stdin.buffer.read()
    conversation = arguments[arguments.index("--resume") + 1] if is_resuming else new_conversation()
    try:
        emit("system", subtype="init", session_id=conversation)
        work(card, random.Random(f"{seed} {card} {is_resuming}"))
    except BrokenPipeError:
        return 1
    # The result and its record must agree, so a stop may not come between them.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        emit("result", subtype="success", is_error=False, result="Done.", total_cost_usd=0.0001)
    except BrokenPipeError:
        record("unheard")
        return 1
    record("finish")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
