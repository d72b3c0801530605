"""The question and its answer, as files in the state directory's ``doctor/``."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import anyio

from loopstate.files import PRIVATE_FOLDER, read_json_object, write_json
from loopstate.paths import StateDir
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Json
from supervisor.loop import control
from supervisor.probes.doctor import commands
from supervisor.probes.doctor.findings import Finding, Level, fail
from supervisor.probes.doctor.unit import INSTALL, RESTART

FORMAT_VERSION = 1
PICKUP_TIMEOUT = 20
TIME_LIMIT = 180
GRACE = 15
POLL_INTERVAL = 0.05


@dataclass(frozen=True)
class Request:
    """It carries the names of variables, and never their values."""

    live: bool = False
    shell_names: Sequence[str] = ()
    passed_by_shell: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by kind, what AGENT_ENV finds there

    def to_json(self) -> Json:
        return {"version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, fields: Json) -> "Request":
        if fields.get("version") != FORMAT_VERSION:
            raise MeerkatError(f"The supervisor is another version of Meerkat. Update it with: {INSTALL}")
        return cls(fields.get("live") is True, fields.get("shell_names", ()), fields.get("passed_by_shell", {}))


def answer_of(findings: Sequence[Finding]) -> Json:
    return {"version": FORMAT_VERSION, "findings": [asdict(finding) for finding in findings]}


def findings_in(answer: Json) -> list[Finding]:
    with suppress(KeyError, TypeError, ValueError):
        if answer["version"] == FORMAT_VERSION:
            return [
                Finding(row["check"], Level(row["level"]), row["message"], row["mend"]) for row in answer["findings"]
            ]
    raise MeerkatError(f"The supervisor's answer cannot be read. Update it with: {INSTALL}")


def _folder(state: StateDir) -> Path:
    return state.path / "doctor"


async def ask(state: StateDir, request: Request) -> list[Finding]:
    _folder(state).mkdir(PRIVATE_FOLDER, exist_ok=True)
    question = _folder(state) / f"{os.urandom(8).hex()}.request"
    reply, began = question.with_suffix(".answer"), anyio.current_time()
    try:
        write_json(question, request.to_json(), durable=False)
        control.ask_to_examine(state)
        while (answer := read_json_object(reply)) is None:
            if not control.is_running(state):
                raise MeerkatError("The supervisor ended before it answered. See why with: meerkat logs")
            if anyio.current_time() - began > (PICKUP_TIMEOUT if question.exists() else TIME_LIMIT + 2 * GRACE):
                raise MeerkatError(f"The supervisor does not answer: it is wedged, or an older one. Run: {RESTART}")
            await anyio.sleep(POLL_INTERVAL)
        return findings_in(answer)
    finally:
        question.unlink(missing_ok=True)
        reply.unlink(missing_ok=True)


async def answer_requests(state: StateDir, examiner: Sequence[str], flags: Json) -> None:
    """The supervisor's side. ``examiner`` runs as its child, and reads the request and ``flags`` on standard input."""
    async with anyio.create_task_group() as tasks:
        for file in list(_folder(state).glob("*")):
            with suppress(FileNotFoundError):
                # Whoever left an old request has gone, and a live one would spend for nobody.
                if time.time() - file.stat().st_mtime > 2 * PICKUP_TIMEOUT:
                    file.unlink()
                elif file.suffix == ".request":
                    given = {"request": read_json_object(file) or {}, "flags": flags}
                    file.unlink()
                    tasks.start_soon(_answer, file.with_suffix(".answer"), examiner, given)


async def _answer(reply: Path, examiner: Sequence[str], given: Json) -> None:
    try:
        done = await commands.run(examiner, os.environ, os.curdir, TIME_LIMIT + GRACE, stdin=json.dumps(given))
        answer = json.loads(done.stdout)
    except OSError as error:
        answer = answer_of([fail("supervisor", f"It cannot start its examination: {error}", RESTART)])
    except ValueError:
        ending = "ran out of time" if done.exit_code is None else f"ended with code {done.exit_code} and no result"
        answer = answer_of([fail("supervisor", f"Its examination {ending}.", RESTART)])
    write_json(reply, answer, durable=False)
