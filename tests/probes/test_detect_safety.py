"""detect changes nothing, tells no secret, and survives a broken machine."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

from loopstate.process import start_token
from tests.probes.detecting import answering, checkout, detect, run, script, write

TOKEN = "td_" + "5e" * 32
FILES = [
    *(f".meerkat-taskpanel/{name}" for name in (".env", ".env.claude", ".env.codex", "installation/record.json")),
    *(f".meerkat-taskpanel/{name}" for name in ("loop/sessions.state.json", ".data/runtime.json")),
    *(f".claude/{name}" for name in ("settings.json", "bin/taskctl", "skills/linus/role.json")),
    *("pointer.json", "source/package.json", "team/issue-tracker.md"),
]
ODD_FIELDS = {
    **dict.fromkeys(("url", "env", "primary_kind", "heartbeatAt", "version", "poolPidStart"), ([],)),
    "config_root": "\0",
    "shared_file": "\ud800",
    "poolPid": 10**400,
    "pid": 1e999,
    "embedded": True,
}
DAMAGE = {
    "binary": lambda file: write(file, bytes(range(256))),
    "nested": lambda file: write(file, "[" * 30000),
    "odd fields": lambda file: write(file, ODD_FIELDS),
    "huge": lambda file: write(file, "x" * 2_000_000),
    "folder": Path.mkdir,
    "pipe": os.mkfifo,
    "link to itself": lambda file: file.symlink_to(file),
    "unreadable": lambda file: write(file, "?").chmod(0),
}


def snapshot(home):
    paths = [home, *home.rglob("*")]
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths
    }


def test_the_home_stays_the_same_and_no_secret_is_printed(home, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "install/legacy-home", home, dirs_exist_ok=True)
    write(home / ".meerkat-taskpanel/.env", f"TASKD_TOKEN={TOKEN}\nTASKD_URL=http://u:planted1@127.0.0.1:1\nplanted2")
    write(home / ".meerkat-taskpanel/.env.claude", "API_KEY=planted3-key\nTASKCTL_HUMAN=planted3-key")
    write(home / ".claude/settings.json", {"env": {"ANTHROPIC_API_KEY": "planted4"}})
    monkeypatch.setenv("OPENAI_API_KEY", "planted5-key")
    monkeypatch.setenv("MEERKAT_TASKPANEL_ROLES_DIR", TOKEN)
    script(home / "bin/taskctl", f'echo "$TASKD_NO_AUTOSTART $*" >> {tmp_path}/calls; echo planted6; env >&2')
    before = snapshot(home)

    with answering('{"status": "ok", "version": "planted5-key", "token": "planted7"}') as url:
        outputs = [run(*form, *board) for form in ([], ["--json"]) for board in ([], ["--url", url, "--token", TOKEN])]

    assert snapshot(home) == before
    assert [output for code, output in outputs if code or "planted" in output or TOKEN in output] == []
    assert set((tmp_path / "calls").read_text().splitlines()) == {"1 --version --json"}


@pytest.mark.parametrize(
    "url",
    [
        *("http://u:planted@localhost:1", "http://planted@localhost:1", "u:planted@localhost:1", "http://u:planted"),
        *("http://planted:1/x@localhost", "http://localhost:1?token=planted", "http://localhost:1?a=b@planted"),
        *("http://[planted", "ftp://localhost/planted", "http://", "http://localhost:99999", "two words"),
    ],
)
def test_a_bad_url_is_a_finding_that_quotes_no_secret(url):
    report = detect("--url", url)

    assert "server" in report["missing"]
    assert "--url" in report["problems"][0]
    assert "planted" not in str(report) + run("--url", url)[1]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_are_findings(home, monkeypatch, damage):
    (checkout(home / "source") / "package.json").unlink()
    script(home / "bin/node", "exit 1")
    monkeypatch.setenv("TASKD_RUNTIME_POINTER", str(home / "pointer.json"))
    for name in FILES:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        DAMAGE[damage](home / name)
    flags = ("--checkout", home / "source", "--project", home)

    assert any(".env.claude" in problem for problem in detect(*flags)["problems"])
    assert run(*flags)[0] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_that_the_loader_refuses_are_still_read(home, encoding):
    text = "TASKD_BOGUS=1\r\nTASKCTL_HUMAN=x\r\nexport TASKCTL_HUMAN = 'Zoë B'"
    write(home / ".meerkat-taskpanel/.env", text.encode(encoding))

    assert detect()["human"]["name"] == "Zoë B"


def test_a_deleted_working_directory_and_odd_paths_are_survived(folder, monkeypatch):
    monkeypatch.chdir(folder)
    folder.rmdir()

    for path in ("~nobody-at-all/x", "x" * 5000, "/dev/null/x"):
        assert detect(*(word for flag in ("--home", "--env-file", "--roles-dir", "--taskctl") for word in (flag, path)))


def test_a_silent_board_and_a_hanging_taskctl_are_findings_and_leave_no_process(home, tmp_path):
    script(home / "bin/taskctl", f"sleep 600 & echo $! > {tmp_path}/pid; wait")
    script(home / ".claude/bin/taskctl", "exec yes")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        report = detect("--url", f"http://127.0.0.1:{silent.getsockname()[1]}", "--timeout-ms", 1)

    assert report["server"]["error"] == "no answer in 0.1 s"
    assert any("gave no answer in 2 s" in problem for problem in report["problems"])
    pid, deadline = int((tmp_path / "pid").read_text()), time.monotonic() + 10
    while start_token(pid):
        assert time.monotonic() < deadline
        time.sleep(0.01)
