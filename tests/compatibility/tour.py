"""A short use of Meerkat that meets every promised JSON result, and all that a run is given."""

import json
import os
import re
from pathlib import Path

from tests.compatibility.surface import Surface, key_paths
from tests.compatibility.user import User
from tests.support.repositories import make_repository
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually

ASK = 'RUN: echo "Red or blue?" > "$(dirname "$MEERKAT_BRIEF")/question.md"'
# One for each prefix that is passed on, and one that only set-up gets.
ALSO_SET = ("LC_PAPER", "XDG_CACHE_HOME", "SSH_AUTH_SOCK")
# The shell sets the first four. The others are merely how git is told what to ignore.
NOT_PROMISED = {"PWD", "OLDPWD", "SHLVL", "_", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0"}
CATALOG = {
    "categories": {"web-framework": {"id": "web-framework", "domain": "web", "exclusive": True}},
    "skills": {"web-framework-react": {"id": "web-framework-react", "slug": "react", "category": "web-framework"}},
}


def json_keys(user: User) -> Surface:
    """The keys that each command prints with ``--json``, in a story that leaves few lists empty."""
    found: dict[str, set[str]] = {}
    shop = make_repository(user.home / "shop", {"package.json": json.dumps({"dependencies": {"react": "^19"}})})
    (user.home / "plan.md").write_text("- [ ] Imported\n")
    (user.home / "catalog.json").write_text(json.dumps(CATALOG))
    for kind in ("claude", "codex"):
        install_stub(user.home, kind)

    def note(command, *arguments, expect=0):
        result = user.json(*command.split(), *arguments, cwd=shop, expect=expect)
        heading = "an error" if isinstance(result, dict) and result.get("error") else command
        found.setdefault(heading, set()).update(re.sub(r"SHOP-\d+", "CARD", path) for path in key_paths(result))
        return result

    def add(title, *options):
        return note("add", title, *options)["identifier"]

    note("project add", shop, "--setup", "true", "--verify", "true")
    note("project set", "shop", "--verify", "test -f package.json")
    note("project list")
    note("config set", "REWORK_MAX_ROUNDS", "3")
    note("config list")
    note("audit-config")
    note("config unset", "REWORK_MAX_ROUNDS")
    note("stack", shop, "--catalog", user.home / "catalog.json")
    note("import", user.home / "plan.md", "--dry-run")
    lands, stays = add("Lands", "--body", "RUN: touch a"), add("Stays", "--body", "RUN: touch b\n2> RUN: touch c")
    asks, fails = add("Asks", "--body", f"{ASK}\n2> RUN: touch d"), add("Fails", "--run", "false")
    note("edit", fails, "--priority", "low")
    note("tick", "--dry-run")

    user.start_supervisor()
    note("wait", lands, stays, asks, fails, expect=1)
    eventually(lambda: all(user.json("show", card)["review"] == "approved" for card in (lands, stays)))
    note("diff", lands)
    note("logs", lands)
    note("accept", lands)
    eventually(lambda: user.task(lands)["status"] == "done")
    note("pause")
    queued = add("Queued", "--run", "true")
    for card in (lands, asks):
        note("show", card)
    note("show", "SHOP-9999", expect=1)
    for command in ("status", "report", "spend"):
        note(command)
    note("doctor", expect=None)
    note("detect", "--no-network")
    note("open", "--no-browser")
    note("reject", stays, "--why", "Once more.")
    note("answer", asks, "Blue.")
    note("cancel", queued)
    note("retry", fails)
    note("resume")
    note("stop")
    return {command: sorted(paths) for command, paths in found.items()}


def what_runs_get(user: User, passed_on: list[str]) -> Surface:
    """The variables and files of each kind of run, under a supervisor that has the variables ``passed_on``."""
    home, agent = user.home, install_stub(user.home, "claude")
    install_stub(home, "codex")
    shop = make_repository(home / "shop")
    install_role(home, "Linus")

    def keep(name):
        return f"env > ~/{name}.env"

    user.run("project", "add", shop, "--setup", keep("set-up"), "--verify", "true")
    cards = [
        user.run("add", "Work", *options, cwd=shop).strip()
        for options in (
            ["--run", keep("script"), "--verify", keep("check")],
            ["--body", f'RUN: touch a; cp "$MEERKAT_BRIEF" ~/brief; {keep("agent")}\nR> RUN: {keep("reviewer")}'],
            ["--body", f"RUN: touch b; {keep('role')}", "--role", "Linus"],
        )
    ]
    # A path that leads nowhere does no harm in any of them.
    user.start_supervisor(**{name: os.environ.get(name, str(home / "nothing")) for name in passed_on})
    user.run("wait", *cards)
    eventually(lambda: (home / "reviewer.env").exists() and user.json("show", cards[1])["runs"][-1]["ended_at"])

    def variables(name):
        names = set(re.findall(r"^(\w+)=", (home / f"{name}.env").read_text(), re.MULTILINE))
        return names - NOT_PROMISED

    def files(card):
        folder = user.root / "loop/runs" / user.json("show", card)["runs"][0]["id"]
        return sorted(path.name for path in folder.iterdir() if path.is_file())

    runs = ("script", "set-up", "check", "agent", "reviewer", "role")
    everywhere = set.intersection(*map(variables, runs)) & set(passed_on)
    brief = next(Path(call["env"]["MEERKAT_BRIEF"]) for call in agent.calls() if cards[1] in call["cwd"])
    assert "Work" in (home / "brief").read_text()
    return {
        "passed on to every run": sorted(everywhere),
        **{f"variables: {name}": sorted(variables(name) - everywhere) for name in runs},
        "an agent's brief": [str(brief.relative_to(shop))],
        "a script's folder": files(cards[0]),
        "an agent's folder": files(cards[1]),
    }


def install_role(home: Path, name: str) -> None:
    """A worker role for claude, with a ``taskctl`` that does nothing."""
    skill, taskctl = home / ".claude/skills" / name.lower(), home / ".claude/bin/taskctl"
    for folder in (skill, taskctl.parent):
        folder.mkdir(parents=True)
    (skill / "role.json").write_text(json.dumps({"schema": "meerkat-role", "id": name.lower(), "agent": name}))
    (skill / "SKILL.md").write_text("Work with care.\n")
    taskctl.write_text("#!/bin/sh\n")
    taskctl.chmod(0o755)
