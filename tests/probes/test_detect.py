import json
import os
import socket
import time
from pathlib import Path

import pytest

from loopstate.paths import StateDir
from loopstate.published import Publisher
from loopstate.timestamps import to_iso
from supervisor.cli.main import main
from supervisor.foundation.installation import installation_folder, service_name
from supervisor.probes.detect.versions import compare
from tests.probes.detecting import answering, checkout, detect, role, run, script, skill, taskctl, write
from units.commands import Host
from units.cron import _script
from units.launchd import Launchd
from units.service import Service
from units.systemd import Systemd

SKILLS = ("meerkat", "meerkat-chat", "meerkat-director", "setup-meerkat")


@pytest.fixture
def vacant():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_full_setup_needs_nothing(home, taskd, monkeypatch):
    monkeypatch.setenv("TASKCTL_HUMAN", "Ada")
    taskctl(home / "bin/taskctl")
    for name in SKILLS:
        skill(home / ".claude", name)
    role(home / ".claude", "linus")
    unit = write(home / ".claude/scheduling/cron/meerkat-taskpanel.cron")
    (home / ".meerkat-taskpanel/loop").mkdir(parents=True)

    report = detect("--url", taskd.url, "--fail-on-missing", "--timeout-ms", 20000)

    assert report["missing"] == report["actions"] == report["warnings"] == []
    assert report["server"]["health"] == {"status": "ok", "version": "0.1.0"}
    assert report["supervisor"]["units"] == [str(unit)]
    assert report["platforms"]["claude"]["skills"]["names"] == ["linus", *SKILLS]
    assert "[x] taskctl     1.0.0" in run()[1]


def test_an_empty_machine_lacks_everything_in_order(vacant):
    report = detect("--url", vacant)

    skills = ["board-skill", "chat-skill", "director-skill", "setup-skill"]
    assert report["missing"] == ["taskctl", "server", *skills, "loop-state", "supervisor", "role-skills"]
    assert report["actions"] == [
        "install-or-repair",
        "start-local-server",
        "configure-human-name",
        "install-role-skills",
    ]
    assert "server" not in detect()["missing"]


def test_someone_without_taskpanel_reads_nothing_alarming(vacant, monkeypatch, capsys):
    monkeypatch.setenv("TASKD_URL", vacant)

    assert main(["detect"]) == 0

    text = capsys.readouterr().out
    assert "starts by itself" in text
    assert [word for word in ("[!]", "missing", "taskctl", "not ", "skill") if word in text.lower()] == []


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--fail-on-missing"], 1),
        (["--bogus"], 2),
        (["--actor-kind", "hal"], 2),
        (["--timeout-ms", "x"], 2),
        (["-h"], 0),
    ],
)
def test_exit_codes(flags, code):
    assert run(*flags)[0] == code


@pytest.mark.parametrize(("kind", "folder"), [("all", ".claude"), ("openclaw", ".openclaw"), ("pi", ".agents")])
def test_the_kind_and_the_home_choose_the_agent_folder(tmp_path, kind, folder):
    skill(tmp_path / "other" / folder, "meerkat")

    report = detect("--actor-kind", kind, "--home", tmp_path / "other")

    assert (report["actorKind"], report["skills"]["board"]["installed"]) == (kind, True)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        *((host, "loopback") for host in ("localhost", "[::1]", "127.8.9.1", "[::ffff:127.0.0.1]")),
        *((host, "remote") for host in ("0.0.0.0", "127.0.0.1.example", "board.example")),
    ],
)
def test_what_counts_as_this_machine(host, expected):
    report = detect("--no-network", "--url", f"http://{host}:1")

    assert report["server"]["class"] == expected
    assert ("listening" in report["warnings"][0]) == (host == "0.0.0.0")


@pytest.mark.parametrize(
    ("body", "status", "error"),
    [
        ('{"status": "ok"}', 200, None),
        ('{"data": {"status": "ok"}}', 200, None),
        ('{"status": "ok"}', 503, "HTTP 503"),
        ('{"status": "starting"}', 200, "no healthy"),
        ("<html>", 200, "a web page"),
        ("[" * 5000, 200, "no healthy"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_counts_as_healthy(body, status, error):
    with answering(body, status) as url:
        server = detect("--url", url, "--timeout-ms", 20000)["server"]

    assert server["reachable"] == (error is None)
    assert error is None or error in server["error"]


def test_versions_are_numbers(home):
    taskctl(home / "bin/taskctl", "0.9.0")
    script(home / "bin/node", "exit 1")

    with answering('{"status": "ok", "version": "0.10.0"}') as url:
        report = detect("--url", url, "--timeout-ms", 20000, "--checkout", checkout(home / "source", "0.10.0"))

    assert report["versions"] == {"taskctlToCheckout": "older", "serverToCheckout": "same", "staleShimCandidate": False}
    assert (compare("v10.0.0-rc1", "9.9.9"), compare("dev", "1.0.0")) == ("newer", None)


@pytest.mark.parametrize("scheduler", ["systemd", "launchd", "cron"])
def test_our_unit_is_an_installed_supervisor(home, scheduler):
    root = home / ".meerkat-taskpanel"
    root.mkdir()
    service = Service(
        service_name(root), ("/python",), {}, root, root / "log", installation_folder(root), root / "lock"
    )
    host = Host(home, {})
    files = {"systemd": Systemd(host)._path, "launchd": Launchd(host)._path, "cron": _script}
    unit = write(files[scheduler](service))

    report = detect()

    assert (report["supervisor"]["units"], report["platforms"]["pi"]["supervisor"]["installed"]) == ([str(unit)], True)
    assert "off; `meerkat service start`" in run()[1]


def test_taskpanels_unit_files_do_not_pass_for_our_service(home):
    write(home / ".claude/scheduling/systemd/meerkat-taskpanel-session.service")

    assert "[ ] Service     only TaskPanel's" in run()[1]


def test_a_pool_runs_while_its_process_lives_and_its_heartbeat_is_fresh(home):
    state = StateDir(home / ".meerkat-taskpanel/loop")
    state.create()
    assert detect()["supervisor"]["reason"] == "no pool pid"
    Publisher(state).publish({}, last_tick_at=None, turn_timeout=1)
    published = json.loads(state.sessions.read_text())
    assert detect()["supervisor"]["running"]
    write(state.sessions, published | {"heartbeatAt": to_iso(time.time() - 301)})
    assert detect()["supervisor"]["reason"] == "heartbeat is stale"
    write(state.sessions, published | {"poolPidStart": "another process"})
    assert detect()["supervisor"]["reason"] == "pool pid is gone"


def test_the_old_place_is_legacy_and_a_pool_there_is_seen(home):
    old = home / ".claude/meerkat-taskpanel"
    write(old / "sessions.state.json", {"poolPid": os.getpid(), "heartbeatAt": to_iso(time.time())})
    write(home / ".claude/meerkat-taskpanel.env", "TASKCTL_HUMAN=Old")

    report = detect()

    assert report["legacy"] == [{"kind": "loop-state", "path": str(old)}]
    assert (report["supervisor"]["running"], report["supervisor"]["body"]) == (True, str(old))
    assert not report["loopState"]["installed"]
    assert not report["human"]["configured"]


def test_roles_are_split_by_preference_and_capability(home):
    for name in ("jobs", "linus", "turing"):
        role(home / ".claude", name)
    role(home / ".codex", "turing")
    role(home / ".codex", "critic", lanes=["reviewer"])
    assert detect()["rolePlatforms"]["status"] == "no-platform"
    for folder in (".claude", ".codex"):
        skill(home / folder, "meerkat-director")
    assert detect()["rolePlatforms"]["status"] == "single"
    write(home / ".meerkat-taskpanel/.env.claude", "MEERKAT_TASKPANEL_AGENT_KIND_ORDER=Codex")

    report = detect()

    proposal = report["rolePlatforms"]
    assert (proposal["status"], proposal["singlePlatform"]) == ("split", "claude")
    assert proposal["byPlatform"] == {"codex": ["Critic", "Turing"], "claude": ["Jobs", "Linus"]}
    assert report["roles"]["list"][-1]["installedOn"] == ["claude", "codex"]
    assert report["roles"]["kindOrder"] == ["codex", "claude", "pi"]
    assert report["platforms"]["claude"]["config"]["kindOrder"] == ["codex"]


def test_only_a_roles_folder_without_marked_roles_is_retired(home, tmp_path, monkeypatch):
    role(home / "team", "linus")
    explicit = detect("--roles-dir", home / "team/skills")
    assert (explicit["roles"]["source"], explicit["legacy"]) == ("explicit", [])
    assert detect("--roles-dir", home / "team")["legacy"][0]["kind"] == "roles-dir-flag"
    monkeypatch.setenv("MEERKAT_TASKPANEL_ROLES_DIR", str(home / "team"))
    (skill(home / ".claude", "meerkat-loop") / "roles").mkdir()
    (tmp_path / ".meerkat/roles").mkdir(parents=True)

    report = detect()

    assert [each["kind"] for each in report["legacy"]] == [
        "skill",
        "loop-skill-roles",
        "project-roles",
        "roles-dir-env",
    ]
    assert "report-retired-role-trees" in report["actions"]


def test_a_tracker_is_offered_or_questioned(home):
    skill(home / ".claude", "setup-matt-pocock-skills")
    assert detect()["actions"][-1] == "offer-matt-integration"
    write(Path("shop/team/issue-tracker.md"), "We use paper.")
    assert detect("--project", "shop")["actions"][-1] == "ask-tracker-overwrite"
