"""Each test plants every rung of a ladder, then takes the winner away until none is left."""

import os
import shutil

from supervisor.foundation.transport.pointer import user_pointer_path
from tests.probes.detecting import checkout, detect, script, taskctl, write

OURS = "MEERKAT_TASKPANEL_"


def pick(section, *keys):
    return tuple(section[key] for key in keys)


def test_the_board_url(home, monkeypatch):
    def winner(*flags):
        return pick(detect("--no-network", *flags)["server"], "urlSource", "url")

    monkeypatch.setenv("TASKD_URL", "http://127.0.0.1:2")
    env_file = write(home / ".meerkat-taskpanel/.env", "TASKD_URL=http://127.0.0.1:3")
    monkeypatch.setenv("TASKD_RUNTIME_POINTER", str(write(home / "named.json", {"url": "http://127.0.0.1:4"})))
    ours = {"url": "http://127.0.0.1:5", "embedded": True, "pid": os.getpid()}
    embedded = write(home / ".meerkat-taskpanel/.data/runtime.json", ours)
    pointer = write(user_pointer_path(home, {}), {"url": "http://127.0.0.1:6"})

    assert winner("--url", "http://LOCALHOST:1/") == ("flag", "http://LOCALHOST:1/")
    assert winner() == ("env", "http://127.0.0.1:2")
    monkeypatch.setenv("TASKD_URL", " ")
    assert winner() == ("env-file", "http://127.0.0.1:3")
    env_file.unlink()
    assert winner() == ("pointer", "http://127.0.0.1:4")
    monkeypatch.delenv("TASKD_RUNTIME_POINTER")
    assert winner() == ("pointer", "http://127.0.0.1:5")
    embedded.unlink()
    assert winner() == ("pointer", "http://127.0.0.1:6")
    pointer.unlink()
    assert winner() == ("default", "http://localhost:9527")


def test_the_env_file(home, monkeypatch):
    source = checkout(home / "source")
    files = [home / "flag", home / "named", home / "root/.env", home / ".meerkat-taskpanel/.env", source / ".env"]
    for number, file in enumerate(files, 1):
        write(file, f"TASKD_URL=http://127.0.0.1:{number}")
    monkeypatch.setenv(f"{OURS}ENV_FILE", str(files[1]))
    monkeypatch.setenv(f"{OURS}CONFIG_DIR", str(home / "root"))

    assert detect("--env-file", files[0])["server"]["url"] == "http://127.0.0.1:1"
    for number, file in enumerate(files[1:], 2):
        server = detect("--checkout", source)["server"]
        assert pick(server, "envFile", "url") == (str(file), f"http://127.0.0.1:{number}")
        monkeypatch.delenv(f"{OURS}ENV_FILE", raising=False)
        file.unlink()
    assert detect("--checkout", source)["server"]["envFile"] is None


def test_taskctl(home):
    source = checkout(home / "source")
    node = taskctl(home / "bin/node")
    rungs = {
        "flag": taskctl(home / "named"),
        "path": taskctl(home / "bin/taskctl"),
        "server": taskctl(home / ".meerkat-taskpanel/bin/taskctl"),
        "shim": taskctl(home / ".codex/bin/taskctl"),
        "checkout": source / "src/cli/index.mjs",
    }
    flags = ("--taskctl", rungs["flag"], "--checkout", source, "--actor-kind", "codex")

    for name, file in rungs.items():
        report = detect(*flags)
        assert pick(report["taskctl"], "source", "path", "version", "schemaVersion") == (name, str(file), "1.0.0", 7)
        assert report["versions"]["staleShimCandidate"] == (name in ("shim", "checkout"))
        script(node if name == "checkout" else file, "exit 1")
    assert pick(detect(*flags)["taskctl"], "found", "path", "error") == (False, None, "taskctl not found")


def test_the_program_root(home, monkeypatch):
    def winner(*flags):
        config = detect(*flags)["kindConfig"]
        assert config["path"] == (config["programRoot"] and f"{config['programRoot']}/.env.claude")
        return config["source"], config["programRoot"] and os.path.basename(config["programRoot"])

    for name in (".meerkat-taskpanel", "flag", "ROOT", "REPO", "shimmed", "here"):
        checkout(home / name)
    for key in ("CONFIG_DIR", "ROOT", "REPO"):
        monkeypatch.setenv(OURS + key, str(home / key))
    shim = write(home / ".claude/bin/taskctl", f'exec node "{home}/shimmed/src/cli/index.mjs" "$@"\n')
    script(home / "bin/node", "exit 1")
    monkeypatch.chdir(home / "here")

    assert winner("--checkout", home / "flag") == ("env-config-dir", "CONFIG_DIR")
    monkeypatch.delenv(f"{OURS}CONFIG_DIR")
    assert winner("--checkout", home / "flag") == ("installed-tree", ".meerkat-taskpanel")
    shutil.rmtree(home / ".meerkat-taskpanel/src")
    assert winner("--checkout", home / "flag") == ("flag", "flag")
    assert winner() == ("env-root", "ROOT")
    monkeypatch.delenv(f"{OURS}ROOT")
    assert winner() == ("env-repo", "REPO")
    monkeypatch.delenv(f"{OURS}REPO")
    assert winner() == ("shim", "shimmed")
    shim.unlink()
    assert winner() == ("cwd", "here")
    monkeypatch.chdir(home)
    assert winner() == ("installed-tree", ".meerkat-taskpanel")
    shutil.rmtree(home / ".meerkat-taskpanel")
    assert winner() == (None, None)


def test_the_checkout(home, monkeypatch):
    for name in ("flag", "env-root", "env-repo", "cwd", "config"):
        checkout(home / name)
    script(home / "bin/node", "exit 1")
    write(home / ".env.claude", f"{OURS}REPO=~/config")
    for key, folder in {"CONFIG_DIR": "", "ROOT": "env-root", "REPO": "env-repo"}.items():
        monkeypatch.setenv(OURS + key, str(home / folder))
    monkeypatch.chdir(home / "cwd")

    for name in ("flag", "env-root", "env-repo", "cwd", "config"):
        assert pick(detect("--checkout", home / "flag")["checkout"], "source", "path") == (name, str(home / name))
        (home / name / "skills").rmdir()
    assert not detect()["checkout"]["found"]


def test_the_human_name(home, monkeypatch):
    def winner():
        return pick(detect()["human"], "source", "name", "configured")

    for name, value in {"TASKCTL_HUMAN": "A", "USER": "H", "LOGNAME": "I"}.items():
        monkeypatch.setenv(name, value)
    settings = write(home / ".claude/settings.json", {"env": {"TASKCTL_HUMAN": "B"}})
    own = write(home / ".meerkat-taskpanel/.env.claude", f"TASKCTL_HUMAN=C\n{OURS}HUMAN_NAME=D")
    shim = write(home / ".claude/bin/taskctl", 'human="E"\n')
    shared = write(home / ".meerkat-taskpanel/.env", f"TASKCTL_HUMAN=F\n{OURS}HUMAN_NAME=G")

    assert winner() == ("env", "A", True)
    monkeypatch.delenv("TASKCTL_HUMAN")
    assert winner() == ("settings", "B", True)
    settings.unlink()
    assert winner() == ("config", "C", True)
    write(own, f"{OURS}HUMAN_NAME=D")
    assert winner() == ("installer-config", "D", True)
    own.unlink()
    assert winner() == ("shim", "E", True)
    write(shim, 'human="${TASKCTL_HUMAN:-}"\n')
    assert winner() == ("env-file", "F", True)
    write(shared, f"{OURS}HUMAN_NAME=G")
    assert winner() == ("env-file-installer", "G", True)
    shared.unlink()
    assert winner() == ("fallback", "H", False)
    monkeypatch.delenv("USER")
    assert winner() == ("fallback", "I", False)
    monkeypatch.delenv("LOGNAME")
    assert winner() == ("fallback", "local", False)


def test_the_state_directory(home, monkeypatch):
    root = home / ".meerkat-taskpanel"
    own = write(root / ".env.claude", f"{OURS}STATE_DIR=filed")
    monkeypatch.setenv(f"{OURS}STATE_DIR", str(home / "named"))

    assert detect("--state-dir", home)["supervisor"]["state"] == str(home)
    assert detect()["supervisor"]["state"] == str(home / "named")
    monkeypatch.delenv(f"{OURS}STATE_DIR")
    assert detect()["supervisor"]["state"] == str(root / "filed")
    own.unlink()
    assert detect()["supervisor"]["state"] == str(root / "loop")


def test_the_tracker_document(tmp_path):
    names = ["docs/agents/issue-tracker", "docs/agents/issue-tracer", "team/issue-tracer", "team/issue-tracker"]

    for file in [write(tmp_path / f"{name}.md", "Use TaskCtl.") for name in names]:
        assert pick(detect()["mattPocock"]["tracker"], "path", "mentionsTaskpanel") == (str(file), True)
        file.unlink()
