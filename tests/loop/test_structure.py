"""Rules of the code's shape that import-linter cannot see."""

import ast
from pathlib import Path

from loopstate.lifecycle.states import STATES

ROOT = Path(__file__).parents[2]


def nodes_in(*folders, but):
    files = [
        file for folder in folders for file in (ROOT / folder).rglob("*.py") if not file.is_relative_to(ROOT / but)
    ]
    assert files
    for file in files:
        tree = ast.parse(file.read_text())
        yield from ((f"{file.relative_to(ROOT)}:{getattr(node, 'lineno', 0)}", tree, node) for node in ast.walk(tree))


def test_only_the_job_types_tell_jobs_apart():
    def names_a_type(node):
        is_type = isinstance(node, ast.Name) and node.id in ("WORKER", "REVIEWER", "LANDING", "BASE_CHECK", "DIRECTOR")
        is_lane = isinstance(node, ast.Attribute) and ast.unparse(node.value) == "Lane"
        compared = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        return is_type or is_lane or any(isinstance(side, ast.Attribute) and side.attr == "lane" for side in compared)

    found = [
        place for place, _, node in nodes_in("supervisor/loop", but="supervisor/loop/jobs/types") if names_a_type(node)
    ]

    assert found == []


def test_only_the_life_cycle_makes_a_state():
    states = {state.__name__ for state in STATES.values()}

    def imported_states(tree):
        imports = (
            node
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.module == "loopstate.lifecycle.states"
        )
        return {name.asname or name.name for node in imports for name in node.names if name.name in states}

    found = [
        place
        for place, tree, node in nodes_in("supervisor", "loopstate", but="loopstate/lifecycle")
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in imported_states(tree)
    ]

    assert found == []


def test_the_loop_never_uses_the_view_of_format_2():
    nodes = nodes_in("supervisor/loop", but="tests")

    assert [place for place, _, node in nodes if isinstance(node, ast.Attribute) and node.attr == "queue"] == []
