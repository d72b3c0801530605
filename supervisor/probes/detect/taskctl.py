"""Which ``taskctl`` works. All candidates are asked at once, so that several that hang cost one wait."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from supervisor.foundation.children import run_briefly
from supervisor.foundation.vocabulary import DEFAULT_ROOT_NAME, Json
from supervisor.probes.detect.ladder import Found
from supervisor.probes.detect.places import Places
from supervisor.probes.detect.request import Request
from supervisor.probes.detect.versions import version_text
from supervisor.probes.reader import Reader
from units.taskpanel.program import PROGRAM

ANSWER_SECONDS = 2.0
MAX_ANSWER_BYTES = 64 * 1024


@dataclass(frozen=True)
class Answer:
    version: str | None = None
    schema_version: int | str | None = None
    fault: str | None = None


Asked = Sequence[tuple[Found[Path], Future[Answer]]]


def server_taskctl(places: Places) -> Path:
    return places.home / DEFAULT_ROOT_NAME / "bin" / "taskctl"


def candidates(request: Request, places: Places) -> list[Found[Path]]:
    search_path = request.environ.get("PATH", os.defpath)
    named = request.taskctl and (shutil.which(request.taskctl, path=search_path) or request.taskctl)
    found: dict[Path, Found[Path]] = {}
    for source, file in (
        ("flag", request.path(named)),
        ("path", request.path(shutil.which("taskctl", path=search_path))),
        ("server", server_taskctl(places)),
        ("shim", places.shim),
        ("checkout", places.checkout.value / PROGRAM if places.checkout else None),
    ):
        if file and (source == "flag" or os.path.lexists(file)):
            found.setdefault(file, Found(source, file))
    return list(found.values())


@contextmanager
def asking(files: Sequence[Found[Path]], environ: Mapping[str, str]) -> Iterator[Asked]:
    """Ask each file for its version in the background. On leaving, those that still run are ended."""
    with start_blocking_portal() as portal:
        asked = [(file, portal.start_task_soon(_ask, file.value, environ)) for file in files]
        try:
            yield asked
        finally:
            for _, answer in asked:
                answer.cancel()


def first_that_answers(asked: Asked, reader: Reader) -> Json:
    for file, future in asked:
        if (answer := future.result()).version:
            details = {"version": answer.version, "schemaVersion": answer.schema_version, "error": None}
            return {"found": True, "path": str(file.value), "source": file.source, **details}
        reader.note(f"{file.value} {answer.fault}. Run it with --version to see why.")
    return {
        "found": False,
        **dict.fromkeys(("path", "source", "version", "schemaVersion")),
        "error": "taskctl not found",
    }


def parse_answer(output: bytes) -> Answer | None:
    """A wrapper may print other lines around the answer."""
    for text in (output, *output.splitlines()):
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"ok": True, "data": {"version": version} as data} if version_text(version):
                    schema = data.get("schema_version")
                    return Answer(version, schema if isinstance(schema, int) else version_text(schema))
    return None


async def _ask(file: Path, environ: Mapping[str, str]) -> Answer:
    interpreter = ["node"] if file.suffix in (".mjs", ".js") else []
    try:
        done = await run_briefly(
            [*interpreter, str(file), "--version", "--json"],
            timeout=ANSWER_SECONDS,
            env={**environ, "TASKD_NO_AUTOSTART": "1"},
            max_bytes=MAX_ANSWER_BYTES,
            is_enough=lambda output: len(output) == MAX_ANSWER_BYTES or parse_answer(output) is not None,
            grace=0,
        )
    except OSError as error:
        return Answer(fault=f"cannot be started{' with node' if interpreter else ''} ({error.strerror})")
    if answer := parse_answer(done.stdout):
        return answer
    timed_out = done.exit_code is None and len(done.stdout) < MAX_ANSWER_BYTES
    return Answer(fault=f"gave no answer in {ANSWER_SECONDS:g} s" if timed_out else "did not tell its version")
