"""What Meerkat's own commit does not take, of the files that an agent or a script left uncommitted."""

from collections.abc import Iterator, Mapping

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.conflict_markers import new_markers
from supervisor.evidence.large_files import new_large_files
from supervisor.evidence.secrets import new_secrets
from supervisor.evidence.submission import Seen, Submission

LEFT_OUT = "left_out"


def unfit_files(staged: Submission) -> dict[str, str]:
    """Each file that must not be committed, with words that complete "it …"."""
    reasons = (
        (new_markers(staged), "has conflict markers"),
        (staged.seen(Seen.ESCAPING_LINK), "is a link to {}, which is outside the repository"),
        (new_large_files(staged), "is a file of {}"),
        (new_secrets(staged), "holds what looks like {}"),
        (staged.seen(Seen.OWN_SECRET), "holds the value of {}"),
    )
    return {each.path: words.format(each.name) for found, words in reasons for each in found if each.path}


def left_out(files: Mapping[str, str]) -> Iterator[CardWarning]:
    """These do not hold, since the commit is clean, and the landing's checks run without those files."""
    for path, reason in files.items():
        yield CardWarning(LEFT_OUT, f"{path} was left out of the commit, since it {reason}.", path=path)


def ask_to_mend(files: Mapping[str, str]) -> str:
    """For tracked files. Leaving one out would drop the rest of the work in it."""
    faults = " ".join(f"{path} {reason}." for path, reason in list(files.items())[:10])
    return f"Meerkat does not commit these changes. {faults} Put that right, or commit it yourself if it is meant."
