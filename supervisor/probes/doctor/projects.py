"""Each queued project: its folder, its base, its tools and who its commits are by."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopstate.lifecycle.record import ProjectCheckout
from loopstate.lifecycle.waits import Wait
from supervisor.foundation.config import Config
from supervisor.probes.doctor.agents import environment_of
from supervisor.probes.doctor.backlog import Queued
from supervisor.probes.doctor.findings import Finding, Level, fail, ok, warn
from supervisor.probes.doctor.machine import TAKE_PATH
from supervisor.probes.doctor.tools import programs_in
from supervisor.workspace.repository import identity_env


async def examine_project(
    config: Config, name: str, checkout: ProjectCheckout | Wait, cards: Sequence[Queued]
) -> list[Finding]:
    check = f"project {name}"
    if isinstance(checkout, Wait):
        return [fail(check, checkout.reason, checkout.remedy or "meerkat project list")]
    home = checkout.repository or checkout.folder
    if not os.access(home, os.R_OK | os.W_OK | os.X_OK):
        return [fail(check, f"The supervisor may not write in {home}.", f"chmod u+rwx {shlex.quote(home)}")]
    base = f"with its base at {checkout.base[:10]}" if checkout.base else "worked on in place"
    findings = [ok(check, f"{checkout.folder}, {base}."), *_missing_tools(config, check, checkout, cards)]
    if checkout.repository and (await identity_env(Path(checkout.repository))).items() - config.environ.items():
        git = f"git -C {shlex.quote(checkout.repository)} config"
        message = "git has no name or no address here, so commits would be by Meerkat."
        findings.append(warn(check, message, f"{git} user.name NAME && {git} user.email ADDRESS"))
    return findings


def _missing_tools(config: Config, check: str, checkout: ProjectCheckout, cards: Sequence[Queued]) -> Iterator[Finding]:
    path, setup = environment_of(config, cards[0].kind or config.primary_kind)["PATH"], checkout.recipe.setup
    checks = [command for queued in cards for command in queued.card.verify or checkout.recipe.verify]
    tools = dict.fromkeys(tool for command in (*setup, *checks) for tool in programs_in(command))
    for place, tool in enumerate(tools):
        if not shutil.which(tool, path=path):
            # Set-up may install whatever comes after its first program.
            level = Level.WARN if setup and place else Level.FAIL
            message = f"Its set-up or checks run {tool}, which is not on the runs' PATH."
            mend = f"install {tool}, then: {TAKE_PATH}"
            if any(".venv" in command for command in setup) and place:
                mend = f"if set-up installs it, write .venv/bin/{tool} in the command; else {mend}"
            yield Finding(check, level, message, mend)
