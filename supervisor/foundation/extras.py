"""Optional packages, which a user adds to Meerkat's own environment."""

import importlib.util
import sys

from supervisor.foundation.errors import MeerkatError


def require_package(package: str, needed_by: str) -> None:
    if importlib.util.find_spec(package) is None:
        has_pip = importlib.util.find_spec("pip")  # an environment that uv made has none
        install = f"{sys.executable} -m pip install" if has_pip else f"uv pip install --python {sys.executable}"
        raise MeerkatError(f"{needed_by} needs {package}. Run: {install} {package}")
