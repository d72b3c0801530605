"""Which ``taskctl`` works. All candidates are asked at once, so that several that hang cost one wait."""

import json
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from supervisor.foundation.vocabulary import DEFAULT_ROOT_NAME, Json
from supervisor.probes.detect.ladder import Found
from supervisor.probes.detect.places import Places
from supervisor.probes.detect.request import Request
from supervisor.probes.detect.versions import version_text
from supervisor.probes.reader import Reader
from units.taskpanel.program import PROGRAM

ANSWER_SECONDS = 2.0
POLL_SECONDS = 0.05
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
    """On leaving, whichever still run are ended."""
    enough = threading.Event()
    with ThreadPoolExecutor(len(files) or 1) as pool:
        try:
            yield [(file, pool.submit(_ask, file.value, environ, enough)) for file in files]
        finally:
            enough.set()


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


def _ask(file: Path, environ: Mapping[str, str], enough: threading.Event) -> Answer:
    interpreter = ["node"] if file.suffix in (".mjs", ".js") else []
    try:
        process = subprocess.Popen(
            [*interpreter, str(file), "--version", "--json"],
            env={**environ, "TASKD_NO_AUTOSTART": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        return Answer(fault=f"cannot be started{' with node' if interpreter else ''} ({error.strerror})")
    with process:
        assert process.stdout
        try:
            return _listen(process.stdout.fileno(), enough)
        finally:
            # Before it is reaped, while the group's number cannot yet be another's.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _listen(pipe: int, enough: threading.Event) -> Answer:
    deadline = time.monotonic() + ANSWER_SECONDS
    output = b""
    while not enough.is_set() and (left := deadline - time.monotonic()) > 0:
        if select.select([pipe], [], [], min(left, POLL_SECONDS))[0]:
            output += (chunk := os.read(pipe, MAX_ANSWER_BYTES))
            if answer := parse_answer(output):
                return answer
            if not chunk or len(output) > MAX_ANSWER_BYTES:
                return Answer(fault="did not tell its version")
    return Answer(fault=f"gave no answer in {ANSWER_SECONDS:g} s")
