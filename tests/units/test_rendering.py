import plistlib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.managers import AWKWARD
from tests.units.helpers import describe
from units.commands import Host
from units.cron import render_script
from units.schedulers import manager_for
from units.service import SCHEDULERS, ServiceError

SERVICE = describe(Path("/home") / AWKWARD)
PLIST_TYPES = {
    str: {"Label", "WorkingDirectory", "StandardOutPath", "StandardErrorPath", "ProcessType"},
    bool: {"RunAtLoad", "KeepAlive", "AbandonProcessGroup"},
    int: {"ExitTimeOut"},
    list: {"ProgramArguments"},
    dict: {"EnvironmentVariables", "SoftResourceLimits"},
}


def render(scheduler, service=SERVICE):
    return manager_for(scheduler, Host(Path("/nowhere"), {"PATH": ""})).render(service)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_rendering_needs_no_tool_and_ignores_the_order_of_variables(scheduler):
    assert render(scheduler) == render(scheduler, replace(SERVICE, env=dict(reversed(SERVICE.env.items()))))


def test_awkward_text_survives_the_plist():
    job = plistlib.loads(render("launchd").encode())

    assert job["ProgramArguments"] == list(SERVICE.argv)
    assert job["EnvironmentVariables"] == SERVICE.env
    assert job["WorkingDirectory"] == str(SERVICE.working_directory)
    assert job["StandardOutPath"] == job["StandardErrorPath"] == str(SERVICE.log_file)


def test_each_plist_key_has_the_type_that_launchd_reads():
    job = plistlib.loads(render("launchd").encode())

    assert {key: type(job[key]) for key in job} == {key: kind for kind, keys in PLIST_TYPES.items() for key in keys}


def test_cron_shows_one_job_and_its_whole_script():
    lines = render("cron").splitlines()

    assert [line[:10] for line in lines if not line.startswith("#")] == ["* * * * * "]
    assert [line[4:] for line in lines if line.startswith("#   ")] == render_script(SERVICE).splitlines()


def test_a_path_too_long_for_cron_is_refused():
    with pytest.raises(ServiceError, match="too long for a crontab"):
        render("cron", replace(SERVICE, folder=Path("/" + "é/" * 330)))


@pytest.mark.parametrize("text", ["a\nb", "a\rb", "a\tb", "a\0b", "a\x1bb", "a\x85b", "a\udce9b"])
def test_control_characters_are_refused_wherever_they_stand(text):
    for change in ({"argv": ("/python", text)}, {"env": {"PATH": text}}, {"log_file": Path("/", text)}):
        with pytest.raises(ServiceError, match="control character"):
            replace(SERVICE, **change)


@pytest.mark.parametrize(
    "change", [{"name": "../other"}, {"argv": ("python",)}, {"folder": Path("service")}, {"env": {"A B": ""}}]
)
def test_a_name_or_path_that_a_scheduler_would_misread_is_refused(change):
    with pytest.raises(ServiceError):
        replace(SERVICE, **change)


def test_an_unknown_scheduler_lists_the_known_ones():
    with pytest.raises(ServiceError, match="systemd, launchd, cron, none"):
        render("runit")
