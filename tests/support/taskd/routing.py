"""The table of routes. Each names every parameter or field that it takes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.taskd.rules import require

ROUTES = []


@dataclass(frozen=True)
class Route:
    method: str
    pattern: re.Pattern
    inputs: frozenset
    handler: Callable


def route(method, path, inputs=""):
    """The inputs of a GET are its query, and those of any other method its body."""

    def register(handler):
        pattern = re.compile("/api/v1" + re.sub(r":\w+", "([^/]+)", path))
        ROUTES.append(Route(method, pattern, frozenset(inputs.split()), handler))
        return handler

    return register


def find_route(method, path):
    """A fixed word wins over a card's reference."""
    found = [(each, match.groups()) for each in ROUTES if (match := each.pattern.fullmatch(path))]
    return min((pair for pair in found if pair[0].method == method), key=lambda pair: len(pair[1]), default=None)


class Query(dict):
    """Each parameter has a list of values."""

    def one(self, name, default=None):
        return self.get(name, [default])[-1]

    def is_on(self, name):
        return self.one(name) in ("1", "true", "yes", "on")

    def number(self, name, default):
        text = self.one(name, str(default))
        require(text.isdecimal(), f"{name} is no whole number")
        return int(text)
