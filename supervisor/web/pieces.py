"""What a card's page fetches after it has loaded: its transcript, more of its diff, and images."""

import base64
import json
import os
from collections import deque
from pathlib import Path, PurePosixPath

from starlette.responses import JSONResponse, Response

from supervisor.foundation import attachments
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.text import decode
from supervisor.operations import views
from supervisor.operations.connection import connect, find_card
from supervisor.operations.transcripts import Transcript
from supervisor.web import diffs
from supervisor.web.templating import page
from supervisor.web.visit import Visit
from supervisor.workspace import trees
from supervisor.workspace.git import readable, try_git

TRANSCRIPT_LINES = 2000
MAX_IMAGE = 5 * 2**20
MAX_TEXT = 200_000  # characters of an attachment
IMAGES = {
    f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")
}  # none can hold a script
IMAGES |= {".jpg": "image/jpeg", ".ico": "image/x-icon"}


async def transcript(visit: Visit) -> Response:
    job_id, _ = await views.find_record(visit.config, visit.store, visit.card)
    config = await views.hiding_secrets_of(visit.config, visit.store, visit.card)
    reader = Transcript(config, visit.store, job_id, skips_ahead=True)
    try:
        if cursor := visit.request.query_params.get("cursor"):
            reader.go_to(json.loads(cursor))
    except (ValueError, TypeError, AttributeError):
        raise UsageError("That is no place in the transcript. Reload the page.") from None
    lines = deque(reader.news(), maxlen=TRANSCRIPT_LINES)
    return JSONResponse({"lines": list(lines), "cursor": json.dumps(reader.place), "keep": TRANSCRIPT_LINES})


async def diff_lines(visit: Visit) -> Response:
    """One file's lines from a given row on, or the context in one of its gaps, or its images."""
    shown, index = await visit.diff(named=visit.request.query_params.get("commits")), visit.number("file")
    if index >= len(shown.diff.files):
        raise MeerkatError("The diff has changed. Reload the page.", code="NOT_FOUND")
    file, tip, start = shown.diff.files[index], str(shown.commits.work.tip), visit.number("from")
    if file.source.is_binary:
        sides = (("Before", shown.commits.before, file.source.old_path), ("After", tip, file.source.new_path))
        return page("images.html", images=[(side, await _image_at(shown.root, *at)) for side, *at in sides if at[1]])
    if first := visit.number("first"):
        text = await trees.read_file(shown.root, tip, file.source.path)
        if text is None or len(os.fsencode(text)) >= trees.MAX_FILE_BYTES:
            raise MeerkatError("More is shown only of a file under 1 MiB, and outside a submodule.")
        gap = diffs.Gap(first, visit.number("last"), visit.number("first_old"))
        rows, start = diffs.rows_of_gap(shown.config.redact(readable(text)), gap), file.length
    else:
        rows = file.lines(start)
    return page("lines.html", card=visit.card, commits=shown.commits, file=file, index=index, rows=rows, start=start)


async def attachment(visit: Visit) -> Response:
    async with connect(visit.config) as board:
        entries = attachments.valid((await find_card(board, visit.card)).attachments)[visit.number("file") :]
    if not (entries and (file := visit.config.state.attachments / entries[0]).is_file()):
        raise MeerkatError("That attachment is not on this machine.", code="NOT_FOUND")
    content = file.read_bytes()
    if file.suffix.lower() in IMAGES:
        return page("images.html", images=[(file.name, _data_url(file.name, content))])
    config = await views.hiding_secrets_of(visit.config, visit.store, visit.card)
    return page("text.html", text=config.redact(decode(content)), limit=MAX_TEXT)


async def _image_at(root: Path, commit: str | None, path: str | None) -> str | None:
    if PurePosixPath(str(path)).suffix.lower() not in IMAGES:
        return None
    size = await try_git(root, "cat-file", "-s", blob := f"{commit}:{path}")
    if not size.ok or int(size.output) >= MAX_IMAGE:
        return None
    answer = await try_git(root, "cat-file", "blob", blob)
    return _data_url(str(path), answer.raw) if answer.ok else None


def _data_url(name: str, content: bytes) -> str | None:
    kind = IMAGES[PurePosixPath(name).suffix.lower()]
    return f"data:{kind};base64,{base64.b64encode(content).decode()}" if len(content) < MAX_IMAGE else None
