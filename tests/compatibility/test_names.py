"""Every Python name that the release promised can still be imported and called as it was."""

import sys
from importlib import import_module

import pytest

from tests.compatibility.names import PACKAGES, broken_promises, describe_module, read_snapshot
from tests.compatibility.release import RECORDS

RELEASED = read_snapshot((RECORDS / "names.txt").read_text())

SAMPLE = """
from dataclasses import dataclass
from enum import StrEnum

LIMIT = 3

def send(card, text="", *, wait=False): ...

async def fetch(*cards): ...

class Refused(ValueError): ...

class Colour(StrEnum):
    RED = "red"

@dataclass
class Job:
    id: str
    tries: int = 0

    @property
    def is_new(self): ...

    def about(self, tip): ...

class Store:
    def __init__(self, path):
        self.queue = []
"""


@pytest.mark.parametrize("package", PACKAGES)
def test_the_released_names_are_kept(package):
    modules = [name for name in RELEASED if f"{name}.".startswith(f"{package}.")]
    assert modules

    broken = [f"{name}: {fault}" for name in modules for fault in broken_promises(import_module(name), RELEASED[name])]

    assert not broken, "\n".join(broken)


@pytest.fixture
def faults_after(tmp_path, monkeypatch):
    """What the comparison says once some text of the sample module has been replaced."""

    def load(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        module = import_module(name)
        monkeypatch.setitem(sys.modules, name, sys.modules.pop(name))  # forgotten when the test ends
        return module

    def compare(before, after):
        assert before in SAMPLE
        lines = list(describe_module(load("sample_before", SAMPLE)))
        faults = broken_promises(load("sample_after", SAMPLE.replace(before, after)), lines)
        return [fault.rpartition(": ")[2] for fault in faults]

    return compare


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("LIMIT = 3", "LIMIT = 4\nOTHER = 5"),
        ('text="", *', 'text="", to=None, *'),
        ("*, wait=False", "wait=False"),
        ("*, wait=False", "*, first=1, wait=True"),
        ("self, tip", "self, tip=None"),
        ("tries: int = 0", "tries: int = 0\n    code: str = ''"),
        ('RED = "red"', 'BLUE = "blue"\n    RED = "red"'),
        ("Refused(ValueError)", "Refused(UnicodeError)"),
        ("class Refused(ValueError): ...", "class Denied(ValueError): ...\nRefused = Denied"),
        ("self.queue = []", "...\n    @property\n    def queue(self): ..."),
    ],
)
def test_an_addition_breaks_nothing(faults_after, before, after):
    assert faults_after(before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "fault"),
    [
        ("LIMIT", "MAXIMUM", "it is gone"),
        ("def send", "def post", "it is gone"),
        ("def about", "def _about", "it is gone"),
        ("self.queue", "self.jobs", "it is gone"),
        ("RED =", "CRIMSON =", "it is gone"),
        ('"red"', '"crimson"', "it has another value"),
        ("    @property\n", "", "it has become a method"),
        ("async def", "def", "it is no longer a `async def`"),
        ("Refused(ValueError)", "Refused(Exception)", "it no longer derives from ValueError"),
        ('text=""', 'words=""', "text is gone"),
        ('text=""', "text", "text is now required"),
        ('text=""', 'to=None, text=""', "text has moved"),
        ("*cards", "board=None, *cards", "cards has moved"),
        ('text="", *', '*, text=""', "text is now keyword-only"),
        ("card, text", "card, /, text", "card is now positional-only"),
        ("wait=False", "wait=False, to", "to is new and required"),
        ("self, path", "self, path, mode", "mode is new and required"),
        ("tries: int = 0", "attempts: int = 0", "tries is no longer a field"),
    ],
)
def test_a_breaking_change_is_named(faults_after, before, after, fault):
    assert fault in faults_after(before, after)
