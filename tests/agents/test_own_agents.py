"""Agents that only the settings know."""

import shlex
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.repositories import git

ACP_AGENT = Path(__file__).parents[1] / "support/acp_agent.py"
PLAIN = """\
grep -q 'Meerkat asks you to review' "$1" && { echo 'VERDICT: APPROVE'; echo 'Fine.'; exit; }
grep -q 'Greet' "$1" || exit 9
sleep 600 &
grep -q 'No greeting' "$1" && echo "$MEERKAT_MODEL" > greeting
touch tried; echo 'I have'; printf 'tried.'
"""


def define(meerkat, kind, command, protocol):
    meerkat("config", "set", "AGENT_COMMAND", shlex.join(map(str, command)), "--kind", kind)
    meerkat("config", "set", "AGENT_PROTOCOL", protocol, "--kind", kind)


@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_a_shell_script_is_checked_retried_and_reviews(meerkat, repo, sandbox, request):
    if sandbox == "on":
        request.getfixturevalue("confined")
    define(meerkat, "mine", ["sh", "-c", PLAIN.replace("\n", ";").replace("&;", "&"), "sh", "{prompt_file}"], "plain")
    check = "test -f greeting || { echo No greeting; exit 1; }"
    added = meerkat("add", "Greet", "--kind", "mine", "--model", "big", "--verify", check, "--accept", "auto", cwd=repo)
    assert "mine does not report what it uses, so no cap holds" in added.stderr

    meerkat.run_until_idle()

    card = added.stdout.strip()
    assert (git(repo, "show", "main:greeting"), meerkat.job(card).summary) == ("big", "I have\ntried.")
    (meerkat.root / ".env.mine").unlink()
    assert "I have" in meerkat("logs", card).stdout


def test_an_acp_agent_is_allowed_once_resumed_and_charged_for_each_run(meerkat, repo):
    meerkat.configure(WORKFLOW="no")
    define(meerkat, "mine", [sys.executable, ACP_AGENT, "well"], "acp")
    card = meerkat.add(repo, "Do it", "--kind", "mine", "--verify", "test $(wc -l < done) = 2")

    meerkat.run_until_idle()

    logs = meerkat("logs", card).stdout
    assert git(repo, "show", f"lane/{card}:done").split() == ["allow_once"] * 2
    assert [(run.conversation, run.cost_usd) for run in meerkat.runs(card)] == [("s", 0.25)] * 2
    assert (logs.count("> tool: Write it\nWrote it."), "Replayed" in logs) == (2, False)


def test_an_agent_that_misbehaves_fails_with_its_cause_and_leaves_no_process(meerkat, repo):
    meerkat.configure(STARTUP_TIMEOUT=8, IDLE_TIMEOUT=8, RETRY_BACKOFF=600, MAX_CONCURRENCY=4)
    causes = {
        "junk": "no ACP message: Welcome!",
        "dies": "exited with code 3 without a result",
        "mute": "printed nothing for",
        "asks": "was silent for",
    }
    for how in causes:
        define(meerkat, how, [sys.executable, ACP_AGENT, how], "acp")
    cards = {how: meerkat.add(repo, how, "--kind", how) for how in causes}

    meerkat.run_until_idle()

    found = {how: meerkat.runs(card)[0].cause for how, card in cards.items()}
    assert {how: cause for how, cause in found.items() if causes[how] not in cause} == {}
    assert "It asked for fs/write_text_file" in meerkat("logs", cards["asks"]).stdout
    assert [each for each in psutil.process_iter(["cwd"]) if Path(each.info["cwd"] or "/").is_relative_to(repo)] == []


def test_an_unknown_kind_is_refused_with_the_known_ones(meerkat, repo):
    said = meerkat("config", "set", "AGENT_COMMAND", "cat", "--kind", "mine").stderr
    assert "meerkat config set AGENT_PROTOCOL" in said
    for command in (["add", "x"], ["pause"], ["resume"], ["config", "set", "MODEL", "x"]):
        assert "qwen, copilot, mine" in meerkat(*command, "--kind", "mien", cwd=repo, expect=2).stderr
    meerkat("config", "set", "AGENT_COMMAND", "cat", "--kind", "../x", expect=2)
    card = meerkat("import", "-", stdin="- [ ] Do it\n  kind: mine\n", cwd=repo).stdout.split()[0]

    meerkat.run_until_idle()

    assert "AGENT_PROTOCOL" in meerkat.show(card)["wait"]["remedy"]
