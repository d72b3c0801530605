"""Tests wait on conditions, and say what is missing when they cannot run."""

import os
import time

import pytest


def eventually(condition, timeout=45):
    """Return the condition's first true value."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"still {value!r} after {timeout} s"
        time.sleep(min(0.03 + waited / 10, 0.2))  # asking takes time from what we wait for
    return value


def missing(reason):
    """CI installs every tool, so there a missing one is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
