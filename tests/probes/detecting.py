"""Planting things in a scratch home, and running detect on it in this process."""

import json
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import StringIO

from supervisor.cli.main import main


def run(*arguments):
    """The board is asked only at a URL that the test gives, never at the default one."""
    offline = [] if "--url" in arguments else ["--no-network"]
    with redirect_stdout(StringIO()) as output, redirect_stderr(output):
        code = main(["detect", *map(str, arguments), *offline])
    return code, output.getvalue()


def detect(*arguments):
    code, output = run("--json", *arguments)
    assert code == 0, output
    return json.loads(output)


def write(file, content=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content) if isinstance(content, dict) else content
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def script(file, body):
    write(file, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return file


def taskctl(file, version="1.0.0"):
    answer = json.dumps({"ok": True, "data": {"version": version, "schema_version": 7}})
    return script(file, f"echo '{answer}'")


def checkout(folder, version="1.0.0"):
    write(folder / "src/cli/index.mjs")
    write(folder / "package.json", {"version": version})
    (folder / "skills").mkdir()
    return folder


def skill(agent_dir, name):
    return write(agent_dir / "skills" / name / "SKILL.md").parent


def role(agent_dir, name, **fields):
    write(skill(agent_dir, name) / "role.json", {"schema": "meerkat-role", "id": name, "agent": name.title(), **fields})


@contextmanager
def answering(body, status=200):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 {status} X\r\n\r\n{body}".encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
