"""A real board process, and short words for talking to it."""

import json
import subprocess
import sys
import uuid

import httpx

from supervisor.foundation.transport.embedded import BoardFiles
from supervisor.foundation.transport.pointer import read_pointer
from supervisor.foundation.vocabulary import API_BASE
from tests.support.waiting import eventually

HUMAN = {"kind": "human", "id": "owner"}
BUILDER = {"kind": "claude", "id": "builder"}
CHECKER = {"kind": "codex", "id": "checker"}
REASON = "a good enough reason"


def report(*criteria, conclusion="Done.", status="met", **fields):
    items = [{"text": text, "status": status, "note": "see evidence[1]"} for text in criteria or ["It works"]]
    evidence = [{"kind": "command", "cmd": "pytest -q", "exit_code": 0}]
    return {"conclusion": conclusion, "acceptance": items, "evidence": evidence, **fields}


class Board:
    def __init__(self, home, *, folder="data", host="127.0.0.1", port=0, flags=(), env=None, user_pointer=None):
        self.files = BoardFiles(home / folder)
        self.user_pointer = user_pointer or home / "state/runtime.json"
        arguments = map(str, [self.files.data_dir, host, port, self.user_pointer, *flags])
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-m", "supervisor.board", *arguments],
            env={"HOME": str(home), **(env or {})},
            stderr=subprocess.PIPE,
            text=True,
        )
        self.http = None

    def ready(self):
        def pointer():
            assert self.process.poll() is None, self.process.stderr.read()
            found = read_pointer(self.files.pointer)
            return found if found and found.pid == self.process.pid else None

        self.pointer = eventually(pointer)
        self.url = self.pointer.url
        self.token = self.files.token.read_text().strip()
        headers = {"authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url + API_BASE, headers=headers, trust_env=False, verify=False)
        return self

    def ended(self):
        """Its exit status and standard error."""
        _, errors = self.process.communicate(timeout=30)
        if self.http:
            self.http.close()
        return self.process.returncode, errors

    def stop(self):
        self.process.terminate()
        return self.ended()

    def send(self, method, path, body=None, actor=BUILDER):
        headers = {"x-taskctl-actor": json.dumps(actor)} if actor else {}
        return self.http.request(method, path, content=None if body is None else json.dumps(body), headers=headers)

    def call(self, method, path, body=None, actor=BUILDER):
        answer = self.send(method, path, body, actor)
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]

    def refusal(self, method, path, body=None, actor=BUILDER):
        answer = self.send(method, path, body, actor)
        assert not answer.json()["ok"], answer.text
        assert answer.json()["error"]["http"] == answer.status_code
        return answer.json()["error"]

    def get(self, path):
        return self.call("GET", path)

    def health(self):
        return self.get(f"{self.url}/health")

    def project(self):
        prefix = f"P{len(self.get('/projects')['projects'])}"
        return self.call("POST", "/projects", {"id": prefix.lower(), "name": prefix})["project"]["id"]

    def card(self, project="demo", **fields):
        body = {"project_id": project, "title": "A card", "idem": str(uuid.uuid4()), **fields}
        return self.call("POST", "/tasks", body)["task"]

    def act(self, card, verb, actor=BUILDER, **body):
        return self.call("POST", f"/tasks/{card['id']}/{verb}", body, actor)

    def refused(self, card, verb, actor=BUILDER, **body):
        return self.refusal("POST", f"/tasks/{card['id']}/{verb}", body, actor)["code"]

    def read(self, card):
        return self.get(f"/tasks/{card['id']}")["task"]

    def claimed(self, **fields):
        return self.act(self.card(**fields), "claim")["task"]

    def delivered(self, **fields):
        card = self.claimed(**fields)
        return self.act(card, "deliver", report=report(*card["acceptance"]))["task"]

    def review(self, card, verdict=None):
        review = self.card(card["project_id"], review_of=card["identifier"], review_round=card["delivery_round"])
        self.act(review, "claim", CHECKER)
        if verdict:
            self.act(review, "deliver", CHECKER, report=report(*card["acceptance"], conclusion=f"VERDICT: {verdict}"))
        return review
