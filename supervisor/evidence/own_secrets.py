"""The user's own secret values, in any commit of the work. Only ``accept --anyway`` lets them land."""

from collections.abc import Iterator, Mapping, Sequence

from loopstate.lifecycle.record import OWN_SECRET, CardWarning
from supervisor.evidence.secrets import first_in_each_file, where
from supervisor.evidence.submission import Seen, Sighting, Submission
from supervisor.workspace.objects import Window


def find_own_secrets(window: Window, secrets: Mapping[str, str]) -> Iterator[Sighting]:
    # A commit's header names the user, whose address may well be among the settings.
    start = window.data.find(b"\n\n") + 1 if window.kind == "commit" and window.first_line == 1 else 0
    for value, origin in secrets.items():
        if (offset := window.data.find(value.encode(errors="replace"), start)) >= 0:
            path, line = (window.path, window.line_at(offset)) if window.kind == "blob" else ("", None)
            yield Sighting(Seen.OWN_SECRET, path, line, origin, window.object_id, value)


def own_secrets(submission: Submission) -> Iterator[CardWarning]:
    for secret in first_in_each_file(submission, submission.seen(Seen.OWN_SECRET)):
        line = secret.line if submission.is_in_tip(secret) else None
        text = f"{where(submission, secret)} holds a secret of yours, the value of {secret.name}."
        yield CardWarning(OWN_SECRET, text, holds=True, path=secret.path or None, line=line)


def ask_to_remove(warnings: Sequence[CardWarning], start: str) -> str:
    return (
        f"The work has committed a secret. {' '.join(warning.text for warning in warnings)} It must be in no commit, "
        f"so a further commit that removes it is not enough. Take it out of the files, run `git reset --soft {start}`, "
        "and commit again."
    )
