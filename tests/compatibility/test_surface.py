"""The release's commands, settings, routes and JSON keys, and what its runs were given, are all still there."""

import re
from contextlib import closing

import click
import pytest

from tests.compatibility import surface, tour
from tests.compatibility.release import RECORDS
from tests.compatibility.surface import broken_promises, commands, key_paths, read_surface
from tests.compatibility.user import user_of


def released(file):
    return read_surface((RECORDS / file).read_text())


def assert_kept(file, now):
    broken = broken_promises(released(file), now)
    assert not broken, "\n".join(broken)


def released_routes(server):
    return [line.split()[1:] for line in released("routes.txt") if line.startswith(server)]


@pytest.fixture
def user(home):
    with user_of(home) as user:
        yield user


def test_commands_and_flags_are_kept():
    assert_kept("commands.txt", surface.own_commands())


def test_settings_are_kept():
    assert_kept("settings.txt", surface.settings())


def test_json_keys_are_kept(user):
    assert_kept("json-keys.txt", tour.json_keys(user))


def test_a_run_keeps_its_variables_and_files(user):
    passed_on = [*released("runs.txt")["passed on to every run"], *tour.ALSO_SET]
    assert_kept("runs.txt", tour.what_runs_get(user, passed_on))


def test_the_boards_routes_are_kept(user, repo):
    card = user.run("add", "Work", "--run", "true", cwd=repo).strip()

    def is_served(method, path):
        path = path.replace("{ref}", card).replace("{id}", "shop")
        request = user.request(method, path, None if method == "GET" else {})
        with closing(user.http.send(request, stream=True)) as answer:  # the stream of events never ends
            if answer.status_code != 404:
                return answer.status_code not in (401, 405, 500)
            answer.read()
            return "path" not in answer.json()["error"]["details"]  # a route that lacks a row names no path

    assert [route for route in released_routes("board") if not is_served(*route)] == []
    assert not is_served("GET", "/api/v1/tasks/{ref}/nothing")
    assert not is_served("DELETE", "/api/v1/tasks")


def test_the_dashboards_routes_are_kept(user, repo):
    card = user.run("add", "Work", "--run", "touch work", cwd=repo).strip()
    user.start_supervisor()
    user.run("wait", card)
    link = user.json("open", "--no-browser")["url"]
    origin = re.match(r"http://[^/]+", link)[0]
    user.http.get(link)  # the ticket is traded for a cookie

    def is_served(method, path):
        url = origin + path.format(card=card, status="in_review")
        answer = user.http.request(method, url, headers={"Origin": origin})
        return answer.status_code in ((200,) if method == "GET" else (200, 400))  # an empty form may be refused

    assert [route for route in released_routes("dashboard") if not is_served(*route)] == []
    assert not is_served("GET", "/cards/{card}/nothing")
    assert not is_served("POST", "/cards/{card}/nothing")


def _add(*parameters):
    return commands(click.Group(commands=[click.Command("add", params=list(parameters))]))


TITLE, KIND = click.Argument(["title"]), click.Option(["--kind"], type=click.Choice(["pi", "codex"]))


@pytest.mark.parametrize(
    ("now", "faults"),
    [
        (_add(TITLE, KIND, click.Option(["--new"])), []),
        (_add(click.Argument(["titles"], nargs=-1), KIND), []),
        (commands(click.Group()), ["meerkat add is gone"]),
        (_add(KIND), ["meerkat add: <1> is gone"]),
        (_add(TITLE, click.Option(["--kind"], type=click.Choice(["pi"]))), ["meerkat add: --kind=codex is gone"]),
        (_add(TITLE, KIND, click.Option(["--new"], required=True)), ["meerkat add: --new= is now required"]),
    ],
)
def test_only_a_breaking_change_to_a_command_is_named(now, faults):
    recorded = read_surface("\n".join(surface.format_surface(_add(TITLE, KIND))))
    assert broken_promises(recorded, now) == faults


def test_a_renamed_json_key_is_named():
    before, after = ({"show": list(key_paths({"runs": [{key: 1}]}))} for key in ("cost_usd", "cost"))
    assert broken_promises(before, after) == ["show: runs[].cost_usd is gone"]
