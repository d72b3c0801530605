"""Which program is an agent, and with which arguments it starts."""

from tests.support.stub_agent import install_stub

EDIT = "RUN: echo work > work.txt"


def test_the_model_and_arguments_are_settings_of_each_kind(meerkat, repo, home):
    claude, codex = install_stub(home, "claude"), install_stub(home, "codex")
    meerkat("config", "set", "model", "big", "--kind", "codex")
    meerkat("config", "set", "AGENT_ARGS", "--effort 'very high'")
    meerkat.add(repo, "One", "--body", EDIT, "--kind", "codex")
    meerkat.add(repo, "Two", "--body", EDIT, "--model", "small")

    meerkat.run_until_idle()

    assert "--model=big" in codex.calls()[0]["argv"]
    assert "--effort" not in codex.calls()[0]["argv"]
    assert "--model=small" in claude.calls()[0]["argv"]
    assert claude.calls()[0]["argv"][-2:] == ["--effort", "very high"]


def test_an_agent_can_be_named_by_a_path_with_spaces(meerkat, repo, home, stub):
    (home / "my tools").mkdir()
    program = (home / "bin/claude").rename(home / "my tools/agent")
    card = meerkat.add(repo, "One", "--body", EDIT)
    (meerkat.root / ".env.claude").write_text(f'MEERKAT_TASKPANEL_AGENT_COMMAND="{program}"\n')

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"
