import pytest

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.vocabulary import PREFIX

TOKEN = "td_" + "5e" * 32


def write(file, *lines, encoding="utf-8"):
    file.write_text("".join(f"{line}\n" for line in lines), encoding=encoding)
    file.chmod(0o600)


def refusal(load, **given):
    with pytest.raises(ConfigError) as raised:
        load(**given)
    return raised.value.message


def test_each_rung_beats_the_one_below(root, load):
    assert load().board.agent == "Worker"
    write(root / ".env", "TASKCTL_AGENT=shared", "TASKD_URL=http://localhost:1")
    assert load().board.agent == "shared"
    write(root / ".env.claude", "TASKCTL_AGENT=kind")
    assert load().board.agent == "kind"
    assert load(TASKCTL_AGENT="environment").board.agent == "environment"
    assert load(TASKD_URL="localhost:2").board.url == "http://localhost:2"
    assert load(TASKD_URL="localhost:2", url="localhost:3").board.url == "http://localhost:3"


def test_a_blank_value_hides_nothing_and_pins_nothing(root, load):
    write(root / ".env", "TASKD_URL=http://localhost:1")
    config = load(TASKD_URL=" ", url=" ")
    assert (config.board.url, config.url_is_pinned) == ("http://localhost:1", False)


def test_the_supervisors_keys_come_from_the_primary_kind_and_an_agents_from_its_own(root, load):
    write(root / ".env.claude", f"{PREFIX}MAX_CONCURRENCY=5", f"{PREFIX}MODEL=opus")
    write(root / ".env.codex", f"{PREFIX}MAX_CONCURRENCY=6", f"{PREFIX}MAX_CONCURRENCY=7")
    claude, codex = load(), load(actor_kind="codex")
    assert (claude.loop.max_concurrency, codex.loop.max_concurrency, codex.kind_order[0]) == (5, 7, "codex")
    assert [kind.settings.model for kind in claude.kinds.values()] == ["opus", *[None] * 6]


def test_only_named_variables_reach_runs_and_the_secret_ones_are_redacted(root, load):
    write(root / ".env.claude", f"{PREFIX}AGENT_ENV=MY_API_KEY, REGION", "MY_API_KEY=sk-123456789", "OTHER=1")
    config = load(REGION="north-pole", TASKD_TOKEN=TOKEN)
    assert config.kinds["pi"].named_variables() == {"MY_API_KEY": "sk-123456789", "REGION": "north-pole"}
    assert config.redact(f"sk-123456789 north-pole {TOKEN}") == "<secret> north-pole <secret>"
    assert "sk-123456789" not in repr(config)
    assert TOKEN not in repr(config)


def test_a_secret_that_holds_another_comes_first_for_whoever_hides_them(load):
    config = load(TASKD_TOKEN=TOKEN, MY_KEY=f"{TOKEN}-and-more", **{f"{PREFIX}AGENT_ENV": "MY_KEY"})
    assert config.secrets == (f"{TOKEN}-and-more", TOKEN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_values_are_read_as_people_write_and_save_them(root, load, encoding):
    lines = ("IDLE_TIMEOUT=1.5H", "TOOL_TIMEOUT='30m' # slow", "RESULT_GRACE=0.25", "CLAIM_UNASSIGNED=Off")
    write(root / ".env.claude", *(f"{PREFIX}{line}\r" for line in lines), "TASKCTL_HUMAN=Zoë #1", encoding=encoding)
    config = load()
    assert (config.loop.idle_timeout, config.loop.tool_timeout, config.loop.result_grace) == (5400, 1800, 0.25)
    assert (config.loop.claim_unassigned, config.board.human, config.warnings) == (False, "Zoë #1", ())


@pytest.mark.parametrize(
    ("file", "line", "said"),
    [
        (".env", "TASKD_PROT=1", "Did you mean TASKD_PORT?"),
        (".env", "TASKCTL_ACTOR_KIND=pi", "not a key of the shared file"),
        (".env", f"{PREFIX}MAX_CONCURRENCY=1", "Move it to .env.claude"),
        (".env", "FOREIGN=2", "already set on line 1"),
        (".env", "TASKD_HOST=", "is empty"),
        (".env", "TASKD_PORT=65536", "from 0 to 65535"),
        (".env", "TASKD_SLA_PERIOD_SECONDS=0", "from 1 to 86400"),
        (".env", "TASKD_SLA_HEARTBEAT_STALE_FURTHER_MIN=29", "at least"),
        (".env", "TASKD_SLA_HEARTBEAT_STALE_LIMIT_MIN=361", "at most"),
        (".env.claude", f"{PREFIX}MAX_CONCURRENCY=1,5", "'1,5'. It must be a whole number"),
        (".env.claude", f"{PREFIX}IDLE_TIMEOUT=0", "a positive number"),
        (".env.claude", f"{PREFIX}CONTINUE=maybe", "yes or no"),
    ],
)
def test_a_bad_line_is_named_by_file_line_and_key(root, load, file, line, said):
    write(root / file, "FOREIGN=1", line)
    message = refusal(load)
    assert message.startswith(f"{root / file}:2: {line.partition('=')[0]} ")
    assert said in message


@pytest.mark.parametrize(
    ("file", "line"),
    [
        (".env", f"TASKD_TOKEN {TOKEN}"),
        (".env", f"TASKD_TOKEN={TOKEN}0"),
        (".env", f"TASKD_TOKEN_FILE={TOKEN}"),
        (".env", f"TASKD_URL=http://me:{TOKEN}@localhost"),
        (".env.pi", f"{PREFIX}AGENT_ENV=KEY={TOKEN}"),
        (".env.pi", f"{PREFIX}AGENT_ARGS=--api-key '{TOKEN}"),
    ],
)
def test_an_error_never_shows_a_secret(root, load, file, line):
    write(root / file, line)
    message = refusal(load)
    assert message.startswith(f"{root / file}:1: ")
    assert "5e5e" not in message.replace(str(root), "")


def test_the_shared_file_takes_a_real_boards_keys_and_ignores_foreign_ones(root, load):
    write(root / ".env", "TASKD_ALLOW_CIDRS=", "TASKD_LABEL_GC=on", "FOREIGN=")
    assert "FOREIGN" not in load().environ


def test_a_token_is_given_once_and_in_a_private_file(root, load):
    assert "both set" in refusal(load, TASKD_TOKEN=TOKEN, TASKD_TOKEN_FILE="token")
    write(root / ".env", f"TASKD_TOKEN={TOKEN}")
    (root / ".env").chmod(0o640)
    assert "chmod 600" in refusal(load)


def test_a_per_kind_line_that_has_no_effect_is_a_warning(root, load):
    write(root / ".env.claude", "words", "TASKD_PORT=1", "MODEL=x", f"{PREFIX}MODLE=x", f"{PREFIX}RESIDENT=auto")
    config = load()
    remedies = ("KEY=VALUE", "shared .env", f"Write {PREFIX}MODEL", f"mean {PREFIX}MODEL")
    assert all(remedy in warning for remedy, warning in zip(remedies, config.warnings, strict=True))
    assert config.board.port is None


def test_the_sla_config_is_layered_and_has_the_boards_shape(root, load):
    write(root / ".env", "TASKD_SLA_PERIOD_SECONDS=10", "TASKD_SLA_HEARTBEAT_STALE_LIMIT_MIN=0")
    wire = load(TASKD_SLA_PERIOD_SECONDS=20).sla.to_wire()
    rows = wire.pop("rows")
    assert (len(rows), rows["heartbeat_stale"]) == (7, {"limit_min": 0, "further_min": 360})
    defaults = {"leader_lookback_days": 7, "peer_period_min": 15, "peer_liveness_k": 3}
    assert wire == {"version": 1, "period_seconds": 20, **defaults}


def test_the_state_directory_follows_its_ladder_and_never_the_home_flag(root, load, tmp_path):
    assert load(home=tmp_path / "other").state.path == root / "loop"
    assert load(**{f"{PREFIX}CONFIG_DIR": " moved "}).state.path == tmp_path / "moved/loop"
    write(root / ".env.claude", f"{PREFIX}STATE_DIR=beside")
    assert load().state.path == root / "beside"
    assert load(**{f"{PREFIX}STATE_DIR": "here"}).state.path == tmp_path / "here"
    assert load(**{f"{PREFIX}STATE_DIR": "here"}, state_dir="flag").state.path == tmp_path / "flag"


@pytest.mark.parametrize(
    ("given", "said"),
    [({"env_file": "absent"}, "does not exist"), ({"env_file": "."}, "Cannot read"), ({"home": "~.typo"}, "~/")],
)
def test_a_bad_path_is_explained(load, given, said):
    assert said in refusal(load, **given)
