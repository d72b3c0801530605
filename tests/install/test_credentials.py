"""What an install says about the keychain, signing and pushing."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from loopstate.published import Publisher
from supervisor.foundation.loader import Flags, load_config
from supervisor.foundation.projects import save_project
from supervisor.install import credentials
from supervisor.install.program import Version
from tests.support.fake_launchctl import install_launchctl
from tests.support.repositories import git

needs_ssh = pytest.mark.skipif(not (shutil.which("ssh") or os.environ.get("CI")), reason="OpenSSH is not installed")
SSH_SIGNING = {"commit.gpgsign": "yes", "gpg.format": "ssh", "user.signingkey": "~/.ssh/id_ed25519.pub"}
SSH_ORIGIN = {"remote.origin.url": "git@forge.invalid:me/shop.git"}


@pytest.fixture
def warnings(repo, monkeypatch):
    """The warnings for a service that is this very process, with the given environment."""

    def warnings(scheduler="systemd", land="pull-request", **environ):
        config = load_config(Flags(), dict(os.environ))
        config.state.create()
        Publisher(config.state).take_lock()
        save_project(config.projects_file, "shop", {"local_path": str(repo), "land": land})
        with monkeypatch.context() as patch:
            patch.setattr(psutil.Process, "environ", lambda _: {"HOME": "/", **environ})
            return " ".join(credentials.credential_warnings(config, scheduler))

    return warnings


def configure(repo, settings):
    for name, value in settings.items():
        git(repo, "config", name, value)


@pytest.mark.parametrize(
    ("settings", "failure"),
    [
        ({}, None),
        ({"commit.gpgsign": "true"}, None),
        (SSH_SIGNING, "signing commits in shop"),
        ({**SSH_SIGNING, "user.signingkey": "key::ssh-ed25519 AAAA"}, "signing commits in shop"),
        ({**SSH_SIGNING, "gpg.ssh.program": "/opt/op-ssh-sign"}, None),
        ({"remote.origin.url": "https://forge.invalid/me/shop.git"}, None),
        ({"remote.origin.url": "/srv/shop:old.git"}, None),
        ({**SSH_ORIGIN, "core.sshCommand": "ssh -i /srv/key"}, None),
        pytest.param(SSH_ORIGIN, "pushing shop", marks=needs_ssh),
        pytest.param({"remote.origin.url": "ssh://git@forge.invalid:2222/shop"}, "pushing shop", marks=needs_ssh),
    ],
)
def test_only_what_needs_an_agent_is_named_and_only_if_the_service_has_none(warnings, repo, settings, failure):
    configure(repo, settings)

    assert f"these will fail: {failure}." in warnings() if failure else warnings() == ""
    assert warnings(SSH_AUTH_SOCK="/run/agent") == ""


@needs_ssh
@pytest.mark.parametrize("passphrase", ["", "open sesame"])
def test_a_key_needs_an_agent_only_if_it_has_a_passphrase(warnings, repo, home, passphrase):
    (home / ".ssh").mkdir()
    keygen = ["ssh-keygen", "-q", "-a", "1", "-t", "ed25519", "-N", passphrase, "-f", home / ".ssh/id_ed25519"]
    subprocess.run(keygen, check=True)
    configure(repo, SSH_SIGNING | SSH_ORIGIN)

    assert "signing commits in shop; pushing shop" in warnings() if passphrase else warnings() == ""


@needs_ssh
def test_pushing_is_not_named_for_a_project_that_merges_or_a_host_with_its_own_agent(warnings, repo, home):
    configure(repo, SSH_ORIGIN)
    assert warnings(land="merge") == ""

    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text("Host forge.invalid\n  IdentityAgent /run/agent\n")
    assert warnings() == ""


def test_the_keychain_is_named_only_outside_a_macs_desktop_session(warnings, home, monkeypatch):
    launchd = install_launchctl(home / "bin", home / "launchd")
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.2 22")
    assert (warnings("cron"), warnings("none")) == ("", "")

    monkeypatch.setattr(credentials, "sys", SimpleNamespace(platform="darwin"))
    assert warnings("launchd") == ""
    launchd.end_desktop_session()
    assert all("the keychain is locked" in warnings(scheduler) for scheduler in ("launchd", "cron", "none"))


def test_the_install_warns_although_its_own_shell_has_an_agent(meerkat, home):
    for name, value in SSH_SIGNING.items():
        git(home, "config", "--global", name, value)

    said = meerkat("service", "install", "--scheduler", "none", env={"SSH_AUTH_SOCK": str(home / "agent")}).stderr

    assert "Warning: The service has no SSH_AUTH_SOCK, so these will fail: signing commits." in said


def test_a_process_that_psutil_cannot_read_does_not_fail_an_upgrade(tmp_path, monkeypatch):
    def fail(_):
        raise SystemError("<built-in function proc_cmdline> returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "cmdline", fail)

    assert not Version(tmp_path).is_running()
