import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from supervisor.cli.main import main
from supervisor.foundation.allowed_keys import KIND_FILE_KEYS, SHARED_KEYS
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.loader import Flags, load_config
from supervisor.foundation.settings import PREFIX as P

TOKEN = "td_" + "5e" * 32
SECRET = "Hunter2Planted9"
POINTER = "../.local/state/meerkat-taskpanel/runtime.json"
RECORD = "installation/record.json"


@pytest.fixture
def root(home):
    (home / ".meerkat-taskpanel").mkdir()
    return home / ".meerkat-taskpanel"


@pytest.fixture
def run(root, capsys):
    def run(*arguments, code=0):
        assert main(["audit-config", *map(str, arguments)]) == code
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def audit(run):
    return lambda *arguments: json.loads(run("--json", *arguments))


def write(file, *lines, mode=0o600):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines))
    file.chmod(mode)


def conflicts(report):
    return [(each["severity"], each["layer"], each["key"], each["line"]) for each in report["conflicts"]]


def setting(report, key):
    return next(row for row in report["settings"] if row["key"] == key)


def loader_accepts():
    try:
        load_config(Flags(), os.environ)
    except ConfigError:
        return False
    return True


def test_a_home_with_no_settings_is_fine(home, root, run, audit):
    report = audit()

    assert run("--fail-on-conflict").endswith("config: OK\n")
    assert report | {"settings": None} == {
        "version": 1,
        "home": str(home),
        "actorKind": "claude",
        "configRoot": str(root),
        "loads": True,
        "effectiveUrl": "http://localhost:9527",
        "effectiveUrlClass": "loopback",
        "conflicts": [],
        "recommendations": [],
        "settings": None,
        "layers": [
            {"name": "process-env", "present": True, "path": None, "keys": []},
            {"name": "shared", "present": False, "path": str(root / ".env"), "keys": []},
            {"name": "per-kind", "present": False, "path": str(root / ".env.claude"), "keys": []},
        ],
    }


def test_every_conflict_is_reported_at_once_and_in_order(home, root, audit):
    shared = ["A=1", "A=2", "A=3", f"{P}MODEL=x", "junk", "TASKD_URLL=x", "TASKD_HOST=", "TASKD_PORT=x"]
    write(root / ".env", *shared, f"TASKD_TOKEN={TOKEN}", "TASKD_TOKEN_FILE=gone", mode=0o644)
    own = ["TASKD_PORT=1", "=x", "TASKCTL_SESSION_ID=1", "TASKCTL_X=1", "TASKCTL_HUMAN=A", "TASKCTL_HUMAN=Ann"]
    write(root / ".env.claude", *own, f"{P}HOURS=late", f"{P}MAX_CONCURRENCY=-1")
    write(root / ".env.pi", f"{P}AGENT_ARGS=a 'b")
    write(home / ".claude/settings.json", '{"env": {"TASKCTL_HUMAN": "Bo"}}')

    report = audit()

    assert report["layers"][1]["keys"][:4] == ["A", "A", "A", f"{P}MODEL"]
    assert conflicts(report) == [
        ("error", "shared", "TASKD_TOKEN", 9),
        ("error", "shared", f"{P}MODEL", 4),
        ("error", "shared", None, 5),
        ("error", "shared", "TASKD_URLL", 6),
        ("error", "shared", "TASKD_HOST", 7),
        ("error", "shared", "A", 2),
        ("warn", "per-kind", "TASKD_PORT", 1),
        ("warn", "per-kind", None, 2),
        ("warn", "per-kind", "TASKCTL_SESSION_ID", 3),
        ("warn", "per-kind", "TASKCTL_X", 4),
        ("warn", "per-kind", "TASKCTL_HUMAN", 6),
        ("error", "shared", "TASKD_TOKEN", None),
        ("error", "shared", "TASKD_TOKEN_FILE", None),
        ("warn", "per-kind", "TASKCTL_HUMAN", None),
        ("error", "shared", "TASKD_PORT", 8),
        ("error", "per-kind", f"{P}HOURS", 7),
        ("error", "per-kind", f"{P}MAX_CONCURRENCY", 8),
        ("error", "per-kind", f"{P}AGENT_ARGS", 1),
    ]


def test_recommendations_come_in_order_and_fail_nothing(root, run, audit):
    write(root / "token", TOKEN, mode=0o644)
    write(root / ".env", "TASKD_TOKEN_FILE=token", "TASKD_URL=https://board.test", "TASKD_HOST=0.0.0.0")
    write(root / POINTER, '{"url": "http://127.0.0.1:1"}')
    write(root / ".env.claude", f"{P}ROLES_DIR={root}", f"{P}REVIEWER=x", f"{P}AGENT_KIND_ORDER=goose,codex")
    write(root / ".env.codex", "junk")

    report = audit()

    assert [each["key"] for each in report["recommendations"]] == [
        *("TASKD_TOKEN_FILE", "TASKD_URL", "TASKD_HOST", f"{P}AGENT_KIND_ORDER", f"{P}AGENT_KIND_ORDER"),
        *(f"{P}REVIEWER", f"{P}ROLES_DIR", None),
    ]
    assert report["recommendations"][1]["layer"] == "shared .env"
    run("--fail-on-conflict")
    run("--fail-on-conflict", "--actor-kind", "codex", code=1)


def test_sound_settings_get_no_advice(home, root, run):
    write(root / "token", TOKEN)
    write(root / ".env", "TASKD_TOKEN_FILE=token", "TASKD_URL=localhost:1", "TASKD_HOST=::1", "TASKCTL_HUMAN=Ann")
    write(root / POINTER, '{"url": "http://127.0.0.1:1"}')
    write(root / "roles/a/role.json", "{}")
    write(root / ".env.claude", f"{P}ROLES_DIR={root}/roles", f"{P}AGENT_KIND_ORDER=claude", "OPENAI_API_KEY=x")
    write(home / ".claude/settings.json", '{"env": {"TASKCTL_HUMAN": "Ann"}}')

    assert run().endswith("config: OK\n")


def test_each_source_of_the_url_beats_the_one_below(root, audit, monkeypatch):
    write(root / "runtime.json", '{"board_url": "http://pointer.test"}')
    assert audit()["effectiveUrl"] == "http://pointer.test"
    write(root / ".env", "TASKD_URL=http://shared.test")
    assert audit()["effectiveUrl"] == "http://shared.test"
    monkeypatch.setenv("TASKD_URL", "http://process.test")
    assert [audit()[key] for key in ("effectiveUrl", "effectiveUrlClass")] == ["http://process.test", "remote"]
    assert audit("--url", "ftp://flag.test")["effectiveUrlClass"] == "invalid"


def test_each_way_to_name_the_files_beats_the_one_below(tmp_path, audit, monkeypatch):
    assert audit("--home", "h")["configRoot"] == str(tmp_path / "h/.meerkat-taskpanel")
    monkeypatch.setenv(f"{P}CONFIG_DIR", "named")
    assert audit("--home", "h")["configRoot"] == str(tmp_path / "named")
    assert audit("--config-dir", "flag")["layers"][1]["path"] == str(tmp_path / "flag/.env")
    monkeypatch.setenv(f"{P}ENV_FILE", "named.env")
    assert audit()["layers"][1]["path"] == str(tmp_path / "named.env")
    assert conflicts(audit("--env-file", "gone.env")) == [("error", "shared", None, None)]


def test_a_comment_ends_a_number_but_stays_in_free_text_and_is_pointed_out(root, run, audit):
    write(root / ".env.claude", f"{P}MAX_CONCURRENCY=4 # at night", f"{P}MODEL=opus # at night")
    write(root / ".env", "TASKD_PORT=1 # mine")

    report = audit()

    assert setting(report, f"{P}MAX_CONCURRENCY") == {
        "key": f"{P}MAX_CONCURRENCY",
        "kind": None,
        "value": 4,
        "layer": "per-kind",
        "file": str(root / ".env.claude"),
        "line": 1,
    }
    assert setting(report, f"{P}MODEL")["value"] == "opus # at night"
    assert f".env.claude:2: {P}MODEL is free text, so the #" in run()
    assert conflicts(report) == [("warn", "shared", "TASKD_PORT", 1)]


def test_a_bad_value_that_the_environment_hides_is_a_warning(root, audit, monkeypatch):
    write(root / ".env.claude", f"{P}MAX_CONCURRENCY=many")
    monkeypatch.setenv(f"{P}MAX_CONCURRENCY", "2")

    assert conflicts(audit()) == [("warn", "per-kind", f"{P}MAX_CONCURRENCY", 1)]
    assert setting(audit(), f"{P}MAX_CONCURRENCY")["layer"] == "process-env"


@pytest.mark.parametrize("file", [".env", ".env.claude"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("TASKD_URLL", "TASKD_URL"),
        ("taskd_url", "TASKD_URL"),
        (f"{P}MAX_CONCURENCY", f"{P}MAX_CONCURRENCY"),
        ("MEERKAT_TASKPANL_HOURS", f"{P}HOURS"),
        ("HOURS", f"{P}HOURS"),
    ],
)
def test_a_misspelt_key_gets_the_right_one(root, run, file, written, meant):
    write(root / file, f"{written}=1")

    assert meant in run().splitlines()[-1].partition(written)[2]


_VALUES = ["", "1", "9999", "x", "a 'b", "~nobody9/x", "a\0b", "4 # c", "http://[", TOKEN]
_KEYS = [*sorted(SHARED_KEYS | KIND_FILE_KEYS), *["TASKD_TOKEN", "TASKD_TOKEN_FILE"] * 5, "TASKD_X", "OTHER", ""]
_ENTRY = st.tuples(st.sampled_from([".env", ".env.claude", ".env.pi", None]), *map(st.sampled_from, (_KEYS, _VALUES)))


@settings(max_examples=120, suppress_health_check=list(HealthCheck))
@given(entries=st.lists(_ENTRY, max_size=6), mode=st.sampled_from([0o600, 0o644]))
def test_the_audit_refuses_exactly_what_the_loader_refuses(root, audit, entries, mode):
    with pytest.MonkeyPatch.context() as patch:
        for name in (".env", ".env.claude", ".env.pi"):
            write(root / name, *(f"{key}={value}" for file, key, value in entries if file == name), mode=mode)
        for file, key, value in entries:
            if file is None and key and "\0" not in value:
                patch.setenv(key, value)

        assert audit()["loads"] == loader_accepts()


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.mkdir(),
        lambda file: file.symlink_to(file),
        lambda file: file.write_bytes(bytes(range(256))),
        lambda file: file.write_text("[" * 2**21),
        lambda file: file.write_text("[" * 100_000),
        lambda file: file.write_text('{"version": 1,'),
    ],
    ids=["folder", "loop", "binary", "huge", "deep", "not json"],
)
@pytest.mark.parametrize("name", [".env", ".env.claude", RECORD])
def test_a_broken_file_is_a_finding(root, audit, name, damage):
    (root / name).parent.mkdir(exist_ok=True)
    damage(root / name)

    report = audit()

    assert str(root / name) in [each["file"] for each in report["conflicts"]]
    assert report["loads"] == loader_accepts()


@pytest.mark.parametrize("field", [{"primary_kind": "x"}, {"config_root": 5}, {"settings": []}])
def test_a_record_with_wrong_fields_is_a_finding(root, audit, field):
    write(root / RECORD, json.dumps({"version": 1, **field}))

    assert conflicts(audit()) == [("error", "installation", None, None)]


def test_pipes_corrupt_neighbours_and_bad_paths_are_findings(home, root, audit, monkeypatch):
    os.mkfifo(root / ".env.claude")
    write(root / "token", "nonsense")
    write(root / ".env", "TASKCTL_HUMAN=Ann", "TASKD_TOKEN_FILE=token")
    write(home / ".claude/settings.json", "{")
    write(root / POINTER, "<html>")
    monkeypatch.setenv(f"{P}CONFIG_DIR", "~nobody9/x")

    report = audit()

    assert [each["key"] for each in report["conflicts"]] == [f"{P}CONFIG_DIR", None, "TASKD_TOKEN_FILE", None]
    assert [each["layer"] for each in report["recommendations"]] == ["runtime pointer"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("TASK", "export TASK").encode(),
        lambda text: text.replace("=", '="').replace("\n", '"\n').encode(),
        lambda text: text.replace("=", " = ").encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["bom", "crlf", "utf-16", "utf-16 with no mark", "export", "quotes", "spaces", "no final newline"],
)
def test_a_file_reads_the_same_however_it_was_saved(root, audit, saved):
    text = "TASKD_URL=http://board.test\nTASKD_PROT=1\nTASKCTL_HUMAN=Zoë\n"
    (root / ".env").write_bytes(text.encode())
    clean = audit()
    (root / ".env").write_bytes(saved(text))

    assert audit() == clean


@pytest.mark.parametrize(
    "line",
    [
        *(f"TASKD_TOKEN={TOKEN}", f"TASKD_TOKEN={SECRET}", f"TASKD_TOKEN {TOKEN}", f"TASKD_TOKEN: {SECRET}="),
        *(f"TASKD_TOKEN_FILE={TOKEN}", f"TASKD_TOKEN_FILE={SECRET}", f"TASKD_PORT={SECRET}", f"TASKCTL_AGENT={TOKEN}"),
        *(f"TASKD_URL=http://me:{SECRET}@b.test", f"TASKD_URL=http://b.test/?t={SECRET}", f"TASKD_URL=b.test/{TOKEN}"),
        *(f"TASKD_URL=http://me:1#{SECRET}@b.test", f"TASKD_HOST=me:{SECRET}@b.test", f"https://{SECRET}@b.test/?a=1"),
        *(f"{P}NOTIFY=tgram://{SECRET}/1 # c", f"{P}AGENT_ARGS=--key {SECRET}", f"{P}AGENT_COMMAND=env K={SECRET} x"),
        *(f"{P}AGENT_ENV=K={SECRET}", f"{P}AGENT_ENV={SECRET}", f"{P}MODEL=https://b.test/{SECRET}", SECRET),
        *(
            f"{SECRET}==",
            f"{SECRET.upper()}==",
            f"A_PASSWORD={SECRET}\n{P}MODEL={SECRET}",
            f"{P}AGENT_KIND_ORDER={SECRET}",
        ),
    ],
)
def test_nothing_is_written_and_no_secret_is_shown(home, root, run, monkeypatch, line):
    def snapshot():
        return {
            path: (
                path.lstat().st_mode,
                path.lstat().st_mtime_ns,
                path.is_symlink() or path.is_dir() or path.read_bytes(),
            )
            for path in (home, *home.rglob("*"))
        }

    for name in (".env", ".env.claude", ".env.codex"):
        write(root / name, line, line)
    write(root / POINTER, json.dumps({"url": f"http://me:{SECRET}@b.test"}))
    monkeypatch.setenv(f"{P}NOTIFY", f"mailto://me:{SECRET}@b.test")
    before = snapshot()

    output = (run() + run("--json", "--token", TOKEN)).lower()

    assert SECRET.lower() not in output
    assert TOKEN[3:20] not in output
    assert snapshot() == before
