"""Tests wait on conditions, and say what is missing when they cannot run."""

import os
import time

import pytest


def eventually(condition, timeout=45):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.03)
    return value


def missing(reason):
    """CI installs every tool, so there a missing one is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
