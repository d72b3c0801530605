"""How long ``meerkat detect`` takes when the board is silent and every taskctl hangs.

    .tools/venv/bin/python -m benchmarks.detect

The peer, measured in turn with it, is the same command with a board and a taskctl that answer at once.
"""

import json
import os
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROUNDS = 5
TARGET_SECONDS = 3
ANSWER = b'{"ok": true, "data": {"status": "ok", "version": "1.0.0"}}'


class Healthy(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + ANSWER)


def make_home(home: Path, script: str) -> Path:
    for folder in ("bin", ".meerkat-taskpanel/bin", ".claude/bin"):
        (home / folder).mkdir(parents=True)
        (home / folder / "taskctl").write_text(f"#!/bin/sh\n{script}\n")
        (home / folder / "taskctl").chmod(0o755)
    return home


def time_detect(home: Path, port: int, *, answers: bool) -> float:
    command = [sys.executable, "-I", "-m", "supervisor", "detect", "--json", "--url", f"http://127.0.0.1:{port}"]
    env = {"HOME": str(home), "PATH": str(home / "bin")}
    began = time.perf_counter()
    done = subprocess.run(command, env=env, cwd=home, capture_output=True, check=True)
    seconds = time.perf_counter() - began
    report = json.loads(done.stdout)
    assert report["server"]["reachable"] == report["taskctl"]["found"] == answers, report["warnings"]
    return seconds


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as scratch,
        socket.create_server(("127.0.0.1", 0)) as silent,
        HTTPServer(("127.0.0.1", 0), Healthy) as healthy,
    ):
        threading.Thread(target=healthy.serve_forever, daemon=True).start()
        stuck = make_home(Path(scratch, "stuck"), "/bin/sleep 60")
        well = make_home(Path(scratch, "well"), f"echo '{ANSWER.decode()}'")
        ours, peer = [], []
        for _ in range(ROUNDS):
            peer.append(time_detect(well, healthy.server_port, answers=True))
            ours.append(time_detect(stuck, silent.getsockname()[1], answers=False))
        healthy.shutdown()
    for name, measure in (("median", statistics.median), ("slowest", max)):
        print(f"{name}: {measure(ours):.2f} s, peer {measure(peer):.2f} s, target {TARGET_SECONDS} s")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    return int(max(ours) >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
