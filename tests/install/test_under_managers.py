"""The whole product, from install.sh to uninstall, under a real systemd, a real cron and a fake launchd."""

import pytest

from tests.support.installed_user import user_with
from tests.support.waiting import eventually

OLD_KEY, NEW_KEY = "sk-first-0123456789", "sk-second-0123456789"


@pytest.fixture
def user(scheduler):
    with user_with(scheduler) as user:
        yield user


@pytest.mark.parametrize("scheduler", ["systemd", "cron", "launchd"])
def test_an_installed_service_runs_cards_through_crashes_and_restarts_and_uninstalls_cleanly(user, scheduler):
    machine = user.machine
    user.install_sh("--scheduler", scheduler, "--yes")
    user.meerkat("config", "set", "SANDBOX", "off")  # the stub keeps its records in the home
    first = user.service()
    assert (first["scheduler"], first["out_of_date"], first["warnings"]) == (scheduler, False, [])

    # Only the installing shell's PATH leads to the agent.
    assert len(user.delivered(user.add("RUN: touch one"))) == 1

    settings = user.root / ".env.claude"
    known = settings.read_text() if settings.exists() else ""
    settings.write_text(f"{known}MEERKAT_TASKPANEL_AGENT_ENV=SHOP_KEY\nSHOP_KEY={OLD_KEY}\n")
    machine.hand_over(settings)
    machine.kill(first["pid"])
    eventually(lambda: (now := user.service(expect=None))["healthy"] and now["pid"] != first["pid"])

    slow = user.add("AWAIT: ~/go\nRUN: touch two")
    eventually(lambda: len(user.stub.calls()) == 2)
    settings.write_text(settings.read_text().replace(OLD_KEY, NEW_KEY))
    before = user.service()["pid"]
    user.meerkat("service", "restart")
    assert user.service()["pid"] != before
    (machine.home / "go").touch()
    assert [call["env"]["SHOP_KEY"] for call in user.delivered(slow)] == [OLD_KEY]
    assert [call["env"]["SHOP_KEY"] for call in user.delivered(user.add("RUN: touch three"))] == [NEW_KEY]
    assert b".local/share/meerkat" in user.units()
    assert OLD_KEY.encode() not in user.units()
    assert NEW_KEY.encode() not in user.units()

    running = user.service()["pid"]
    user.meerkat("service", "stop")
    if scheduler == "cron":
        machine.wait_for_cron()
    stopped = user.service(expect=1)
    assert (stopped["installed"], stopped["loaded"], stopped["pid"]) == (True, False, None)
    assert running not in machine.processes()

    user.meerkat("service", "start")
    user.add("AWAIT: ~/never")
    agent = eventually(lambda: user.stub.calls()[3:])[0]["pid"]
    assert user.processes()
    user.install_sh("--uninstall")
    assert user.units() == b""
    assert user.processes() == []
    assert agent not in machine.processes()
    assert (user.root / "loop/state.db").exists()
    assert NEW_KEY in settings.read_text()
    machine.run("git", "cat-file", "-e", f"lane/{slow}:two", cwd=user.repo)
