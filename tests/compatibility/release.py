"""The first release, taken from git's history so that it can run beside the current code."""

import io
import subprocess
import sysconfig
import tarfile
import venv
from pathlib import Path

import pytest

from tests.support.waiting import missing

COMMIT = "c64b6ea"
CHECKOUT = Path(__file__).parents[2]
RECORDS = Path(__file__).with_name("released")


def install_release(folder: Path) -> Path:
    """Return a Python that imports the release's packages, and the libraries that the tests have.

    It needs a virtual environment, because Meerkat starts its board with ``python -I``, which ignores PYTHONPATH.
    """
    archive = _git("archive", COMMIT, "supervisor", "loopstate", "units")
    if archive.returncode:
        reason = f"git cannot give us the release {COMMIT}: {archive.stderr.decode().strip()}"
        is_full_clone = _git("rev-parse", "--is-shallow-repository").stdout.strip() == b"false"
        (missing if is_full_clone else pytest.skip)(reason)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder / "source")
    venv.create(folder / "venv", symlinks=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "release.pth").write_text(f"{folder / 'source'}\n{sysconfig.get_path('purelib')}\n")
    return folder / "venv/bin/python"


def _git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    # The tests' HOME lacks the user's own list of safe directories.
    command = ["git", "-c", f"safe.directory={CHECKOUT}", "-C", str(CHECKOUT), *arguments]
    return subprocess.run(command, capture_output=True, check=False)
