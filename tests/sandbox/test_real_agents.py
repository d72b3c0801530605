"""The real agents, confined, as a first install leaves things for an ordinary user under systemd."""

import json
import subprocess

from tests.support.installed_user import user_with
from tests.support.mock_model import MockModel
from tests.support.real_agents import TOOLS, install_real_agent
from tests.support.repositories import write_files
from tests.support.stub_agent import REVIEW_OPENING
from tests.support.waiting import eventually

CONFINED = 'test -n "$MEERKAT_SANDBOX" && ! test -e ~/notes'


def play(prompt):
    """The first delivery is sent back, and the second is approved."""
    if REVIEW_OPENING in prompt:
        verdict = "VERDICT: APPROVE" if "Second try" in prompt else "VERDICT: REJECT It lacks-a-second file."
        return f"RUN: {CONFINED} && git log -1 --format=reviewed-%s; touch ~/shop/.git/reviewer\nSAY: {verdict}"
    if "lacks-a-second" in prompt:
        return f"RUN: {CONFINED} && touch second-$MEERKAT_CARD\nSAY: Second try."
    return prompt


def test_each_agent_works_reviews_is_sent_back_resumes_and_lands():
    with user_with("systemd", "home") as user, MockModel() as mock:
        machine, home, mock.rewrite = user.machine, user.machine.home, play
        for name in ("agents", "node"):  # in the home, where nvm would put them
            (home / "tools" / name).mkdir(parents=True)
            subprocess.run(machine.inside("mount", "--bind", "-r", TOOLS / name, home / "tools" / name), check=True)
        files = {"notes": "", ".meerkat-taskpanel/.env.claude": ""}
        for kind in (kinds := ("claude", "codex", "pi", "opencode")):
            variables = install_real_agent(kind, home, mock.url, home / "tools")
            lines = {**variables, "MEERKAT_TASKPANEL_AGENT_ENV": ",".join(variables)}
            files[f".meerkat-taskpanel/.env.{kind}"] = "".join(f"{key}={value}\n" for key, value in lines.items())
            (home / "bin" / kind).rename(home / f"{kind}-later")
        write_files(home, files)
        machine.hand_over(home)
        user.install_sh("--scheduler", "systemd", "--yes")
        user.meerkat("project", "add", "--setup", CONFINED, "--verify", CONFINED)

        for kind in kinds:
            (home / f"{kind}-later").rename(home / "bin" / kind)  # alone on PATH, so that it reviews too
            work = f"RUN: {CONFINED} && touch first-$MEERKAT_CARD && git add -A && git commit -m {kind}\nSAY: Tried."
            card = user.meerkat("add", "--accept", "auto", "--body", work, "Do it").strip()

            def settled(card=card):
                shown = json.loads(user.meerkat("show", card, "--json"))
                return shown if shown["status"] in ("done", "blocked") else None

            shown = eventually(settled, timeout=180)
            logs = user.meerkat("logs", card)
            assert (shown["status"], shown["warnings"]) == ("done", []), logs
            turns = [(run["kind"], run["lane"], run["tokens"]) for run in shown["runs"]]
            assert turns == [(kind, lane, 2500) for lane in ("worker", "reviewer") * 2]
            assert shown["runs"][0]["conversation"] == shown["runs"][2]["conversation"]
            assert f"reviewed-{kind}" in json.dumps(mock.requests)
            assert {path.name for path in user.repo.glob(f"*-{card}")} == {f"first-{card}", f"second-{card}"}
            (home / "bin" / kind).unlink()
        assert not (user.repo / ".git/reviewer").exists()
