"""The peers' programs, installed under ``.tools`` at the first run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(os.environ.get("MEERKAT_TEST_TOOLS") or Path(__file__).parents[2] / ".tools").absolute()
PYTHON_PEERS = TOOLS / "peers/bin"  # an environment of their own, since supervisord's package has our name
PUEUE = TOOLS / "pueue/bin"
VERSIONS = ("huey==3.5.5", "supervisor==4.3.0", "pueue=4.0.3")


def install_peers() -> None:
    if not shutil.which("tsp", path=os.defpath):
        sys.exit("task-spooler is missing. On Debian: apt-get install task-spooler")
    if not (PUEUE / "pueued").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"pueue is missing. Install micromamba, or put pueue and pueued in {PUEUE}.")
        channel = ("--override-channels", "--channel", "conda-forge")
        subprocess.run(["micromamba", "create", "-qy", "--prefix", PUEUE.parent, *channel, VERSIONS[2]], check=True)
    if not (PYTHON_PEERS / "supervisord").exists():
        subprocess.run([sys.executable, "-m", "venv", PYTHON_PEERS.parent], check=True)
        subprocess.run([PYTHON_PEERS / "pip", "install", "--quiet", *VERSIONS[:2]], check=True)
