"""The longest sweeps take a fixed sample, unless CI or MEERKAT_TEST_SWEEPS=all asks for the whole."""

import os

IS_WHOLE = bool(os.environ.get("CI")) or os.environ.get("MEERKAT_TEST_SWEEPS") == "all"
STRIDE = 1 if IS_WHOLE else 5
