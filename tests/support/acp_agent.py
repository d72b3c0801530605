"""A small ACP agent that misbehaves as its one argument says. With "well", it writes the file `done`."""

import json
import os
import subprocess
import sys
from pathlib import Path

how = sys.argv[1]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def ask(method, **params):
    send(id="q", method=method, params=params)
    return json.loads(sys.stdin.readline())


while how == "junk":
    print("Welcome!")
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "session/load":
        update("agent_message_chunk", content={"text": "Replayed."})
    if request["method"] != "session/prompt":
        if how != "mute":
            send(id=request["id"], result={"sessionId": "s", "agentCapabilities": {"loadSession": True}})
        continue
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    if how == "dies":
        print('{"jsonrpc": "2.0", "meth', end="", flush=True)
        os._exit(3)
    assert ask("fs/write_text_file")["error"]["code"] == -32601
    if how == "well":
        options = [{"kind": kind, "optionId": kind} for kind in ("allow_always", "allow_once")]
        answer = ask("session/request_permission", options=options, toolCall={"toolCallId": "1", "title": "Write it"})
        with Path("done").open("a") as file:
            file.write(f"{answer['result']['outcome']['optionId']}\n")
        update("usage_update", cost={"amount": 0.25 * len(Path("done").read_text().split()), "currency": "USD"})
        for chunk in ("Wrote", " it."):
            update("agent_message_chunk", content={"text": chunk})
        send(id=request["id"], result={"stopReason": "end_turn"})
