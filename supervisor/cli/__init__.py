"""The meerkat command. The only layer that loads env files or prints."""

import sys

# httpx imports its own command line, which pulls in rich and pygments. Making that import fail saves the time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
