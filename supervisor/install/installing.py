"""An install's steps around the deployment, and undoing all of them if one fails."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import record_file, service_name, write_installation
from supervisor.foundation.layers import source_of
from supervisor.foundation.vocabulary import PREFIX
from supervisor.install.deploy import Originals
from supervisor.install.description import Deployment, host_of
from supervisor.install.program import Version, put_on_path
from supervisor.install.shell_settings import settings_to_save, unsaved_secrets
from supervisor.install.takeover.reverting import revert
from supervisor.operations.settings import write_setting
from supervisor.sandbox.confining import fault_here

Say = Callable[[str], None]

# Each could stop what works for an existing user, so it is off while unset, and a first install turns it on.
# The sandbox on macOS has not been tried on a Mac.
GUARDS = {f"{PREFIX}HOLD_ON_WARNINGS": "yes"} | ({f"{PREFIX}SANDBOX": "auto"} if sys.platform == "linux" else {})


def require_usable(config: Config, deployment: Deployment) -> None:
    """Whatever cannot be rendered or read is refused before any change."""
    manager = deployment.manager(config)
    if reason := manager.unavailable():
        raise MeerkatError(f"{manager.name} cannot be used here: {reason}")
    manager.state(deployment.service(config))


@contextmanager
def undone_on_failure(before: Config, config: Config, say: Say) -> Iterator[Originals]:
    """``before`` is from before the migration, if this install made one."""
    originals = Originals.of(config)
    try:
        yield originals
    except BaseException:
        originals.restore()
        # A takeover that leaves no loop running is worse than none.
        if config.installation.from_taskpanel and not before.installation.from_taskpanel:
            say(_undo_migration(config))
        if version := Version.running():
            version.prune()
        raise


def save_settings(config: Config, given: Mapping[str, str], say: Say) -> None:
    unset = {key: value for key, value in GUARDS.items() if not (source_of(config.loop_layers, key) or key in given)}
    is_new = not (record_file(config.root).exists() or config.state.database.exists())  # a migration makes one too
    for key, value in {**(unset if is_new else {}), **settings_to_save(config), **given}.items():
        say(f"Saved {key} in {write_setting(config.root, config.shared_file, config.primary_kind, key, value, None)}")
    for key, value in () if is_new else unset.items():
        name = key.removeprefix(PREFIX)
        say(f"{name} stays off, since this is no first install. To turn it on: meerkat config set {name} {value}")
    shared_file = None if config.shared_file == config.root / ".env" else str(config.shared_file)
    write_installation(
        config.root, replace(config.installation, primary_kind=config.primary_kind, shared_file=shared_file)
    )
    for warning in (*config.warnings, *unsaved_secrets(config)):
        say(f"Warning: {warning}")


async def try_sandbox(config: Config, say: Say) -> None:
    if (mode := config.loop.sandbox) == "off":
        return
    if fault := await fault_here(config.environ):
        outcome = "no agent runs" if mode == "on" else "agents can do whatever you can"
        say(f"Warning: SANDBOX is {mode}, but until this is mended {outcome}. {fault.message}")
    else:
        say(f"SANDBOX is {mode}, and the sandbox starts here. An agent sees its worktree, and not your other files.")


def keep_version(config: Config, say: Say, *, runs_service: bool) -> None:
    """Make this version the ``meerkat`` command, and delete those that nothing uses any more."""
    if version := Version.running():
        if runs_service:
            version.assign(service_name(config.root))
        say(put_on_path(version, config.user_home, config.environ))
        version.prune()


def _undo_migration(config: Config) -> str:
    try:
        return "\n".join(["The migration is undone.", *revert(config.root, host_of(config))])
    except MeerkatError as error:  # raised, it would hide why the install failed
        return error.message
