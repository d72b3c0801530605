import pytest

from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git

LOGINS = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json", "pi": ".pi/agent/auth.json"}


@pytest.mark.parametrize("kind", ["claude", "codex", "pi", "opencode"])
def test_probe(meerkat, home, repo, confined, kind):
    with MockModel() as mock:
        variables = install_real_agent(kind, home, mock.url)
        meerkat.env |= variables
        meerkat.configure(AGENT_ENV=",".join(variables), WORKFLOW="no")
        check = "test -f fixed || { printf 'RUN: touch %s\\nSAY: Mended.\\n' fixed; exit 1; }"
        card = meerkat.add(
            repo, "Try", "--body", "RUN: touch first; git add -A; git commit -m Greet\nSAY: Tried.", "--verify", check
        )
        meerkat.run_until_idle()
    shown = meerkat.show(card)
    print(meerkat("logs", card).stdout, shown["waiting"])
    import subprocess

    print(
        subprocess.run(
            "cat ~/.meerkat-taskpanel/loop/runs/*/stderr; cd; find .claude .codex .pi .local .config -maxdepth 3 -type f; cd .meerkat-taskpanel/loop/sandboxes/jobs; find . -type f | head -40",
            shell=True,
            capture_output=True,
            text=True,
        ).stdout
    )
    assert shown["status"] == "in_review"
    first, second = shown["runs"]
    assert first["conversation"] == second["conversation"]
    assert first["tokens"] == second["tokens"] == 2 * 1250
    assert git(repo, "log", "--format=%s", f"main..{shown['branch']}").split() == ["Try", "Greet"]
