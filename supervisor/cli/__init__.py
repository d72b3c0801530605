"""The meerkat command. The only layer that loads env files or prints."""

import sys

# httpx imports its own command line, and with it rich and pygments, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
