"""A copy of this checkout, and what its install.sh needs in order to run without a network."""

import shutil
from pathlib import Path

from tests.support.real_agents import TOOLS
from tests.support.waiting import missing

CHECKOUT = Path(__file__).parents[2]
WHEELS = TOOLS / "wheels"


def copy_checkout(dest: Path) -> Path:
    for package in ("supervisor", "loopstate", "units"):
        shutil.copytree(CHECKOUT / package, dest / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("install.sh", "pyproject.toml", "constraints.txt", "README.md", "LICENSE"):
        shutil.copy2(CHECKOUT / name, dest)
    return dest


def pip_environment() -> dict[str, str]:
    if not (WHEELS / ".complete").exists():
        missing(f"{WHEELS} is not there: run tests/install-wheels")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": WHEELS.as_uri(), "PIP_CONFIG_FILE": "/dev/null"}
