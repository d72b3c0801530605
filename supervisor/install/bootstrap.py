"""The first half of install.sh: read its flags, build this checkout's environment, and hand over to ``meerkat``.

It runs before anything is installed, so it uses the standard library alone.
"""

import argparse
import fcntl
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGES = ("supervisor", "loopstate", "units")
CONSTRAINTS = CHECKOUT / "constraints.txt"
REQUIREMENTS = (CHECKOUT / "pyproject.toml", CONSTRAINTS)
# Variables, since an older pip has no flag that reaches the build backend. A URI, since they are split at spaces.
PINNED = {f"{tool}_{scope}CONSTRAINT": CONSTRAINTS.as_uri() for tool in ("PIP", "UV") for scope in ("", "BUILD_")}
COMPLETE = ".complete"
PREFIX = "MEERKAT_TASKPANEL_"
SWITCHES = ("claim-unassigned", "recover-stale", "workflow", "continue")
INTERVALS = ("ping-interval", "continue-interval")
SPIN_INTERVAL = 0.25


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="install.sh",
        description="Install or upgrade Meerkat as a service, and take over from TaskPanel's loop if there is one.",
        allow_abbrev=False,
    )
    add, mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    mode("--demo", action="store_true", help="only set up .venv here, and run a few sample cards")
    mode("--uninstall", action="store_true", help="remove the service and the program; all data stays")
    mode("--revert", action="store_true", help="undo the migration, and start TaskPanel's loop again")
    mode("--supervisor", choices=("enable", "disable", "status"), help="disable: install, but leave it stopped")
    mode("--for-tests", action="store_true", help=argparse.SUPPRESS)
    for flag, value in (
        ("--enable-supervisor", "enable"),
        ("--disable-supervisor", "disable"),
        ("--supervisor-status", "status"),
    ):
        mode(flag, dest="supervisor", action="store_const", const=value, help=argparse.SUPPRESS)
    add("--dry-run", action="store_true", help="say what would be done, and change nothing")
    add("--scheduler", choices=("auto", "systemd", "launchd", "cron", "none"), help="default: the last one, else auto")
    add("--prefix", metavar="HOME", help="use this folder as the home")
    add("-y", "--yes", "--non-interactive", action="store_true", help="do not ask before taking over")
    add(
        "--actor-kind",
        "--supervisor-actor-kinds",
        metavar="KIND",
        help="the primary kind: claude, codex, pi or opencode",
    )
    add("--state-dir", metavar="DIR", help="the loop's state directory")
    add("--env-file", metavar="FILE", help="the shared settings file")
    add("--url", help="the board; saved as TASKD_URL")
    add("--agent-name", metavar="NAME", help="the name under which cards are claimed; saved")
    for name in SWITCHES:
        add(f"--{name}", choices=("yes", "no"), help="saved as a setting")
    add("--assignee-only", dest="claim_unassigned", action="store_const", const="no", help="--claim-unassigned=no")
    for name in INTERVALS:
        add(f"--{name}", metavar="SECONDS", help="saved as a setting")
    add("--with-uv", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.dry_run and options.demo:
        parser.error("--dry-run does not go with --demo")
    return options


def command_for(options: argparse.Namespace) -> list[str]:
    given = vars(options)
    flags = [
        f"--{name}={value}"
        for name in ("actor-kind", "state-dir", "env-file", "url")
        if (value := given[name.replace("-", "_")])
    ]
    if options.supervisor == "status":
        return ["service", "status", *flags]
    flags += ["--dry-run"] * options.dry_run
    if options.uninstall:
        return ["service", "uninstall", "--program", *flags]
    flags += ["--yes"] * options.yes
    if options.revert:
        return ["migrate", "--revert", *flags]
    if scheduler := options.scheduler or os.environ.get(f"{PREFIX}SCHEDULER"):
        flags.append(f"--scheduler={scheduler}")
    for name in (*SWITCHES, *INTERVALS):
        if value := given[key := name.replace("-", "_")]:
            flags.append(f"--set={key}={value}")
    flags += [f"--set=TASKCTL_AGENT={options.agent_name}"] if options.agent_name else []
    return ["service", "install", *flags, *["--no-start"] * (options.supervisor == "disable")]


def fingerprint(files: Iterable[Path]) -> str:
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(files):
        digest.update(bytes(file.relative_to(CHECKOUT)) + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


def source_files() -> list[Path]:
    found = (file for package in PACKAGES for file in (CHECKOUT / package).rglob("*"))
    return [*REQUIREMENTS, *(file for file in found if file.is_file() and "__pycache__" not in file.parts)]


def requirement(versions: Path) -> str:
    """A user adds an optional package to one version's environment, and it must not go with the next upgrade."""
    packages = {"notify": "apprise", "mcp": "mcp"}
    extras = [extra for extra, name in packages.items() if any(versions.glob(f"*/lib/python*/site-packages/{name}"))]
    return f".[{','.join(extras)}]" if extras else "."


def build(venv: Path, what: list[str], stamp: str, *, with_uv: bool) -> None:
    """Make the environment unless it is there. One whose build was cut short has no stamp, and is made again."""
    venv.mkdir(parents=True, exist_ok=True)
    lock = os.open(venv, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (venv / COMPLETE).exists() and (venv / COMPLETE).read_text() == stamp and (venv / "bin/python").exists():
            return
        sys.stderr.write(f"Setting up {venv} …\n")
        python = str(venv / "bin/python")
        if with_uv:
            create = ["uv", "venv", "--no-cache", "--allow-existing", "--python", sys.executable]
            install = ["uv", "pip", "install", "--no-cache", "--compile-bytecode", "--python", python]
        else:
            create = [sys.executable, "-I", "-m", "venv"]
            install = [python, "-I", "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check"]
        run("[1/3] Making the environment", [*create, str(venv)])
        run("[2/3] Installing the packages", [*install, *what])
        run("[3/3] Trying the command", [python, "-I", "-m", "supervisor", "--version"])
        (venv / COMPLETE).write_text(stamp)
    except BaseException:
        if not (venv / COMPLETE).exists():
            shutil.rmtree(venv, ignore_errors=True)
        raise
    finally:
        os.close(lock)


@contextmanager
def progress(step: str) -> Iterator[None]:
    """On a terminal, a spinner and the time taken, which stays. Elsewhere, one plain line."""
    if not sys.stderr.isatty() or os.environ.get("TERM", "") in ("", "dumb"):
        sys.stderr.write(f"{step}\n")
        yield
        return
    began, ended = time.monotonic(), threading.Event()

    def show(ending: str) -> None:
        sys.stderr.write(f"\r{step}  {time.monotonic() - began:.0f} s\x1b[K{ending}")
        sys.stderr.flush()

    def spin() -> None:
        marks = itertools.cycle("|/-\\")
        while not ended.is_set():
            show(f" {next(marks)}")
            ended.wait(SPIN_INTERVAL)
        show("\n")

    spinner = threading.Thread(target=spin, daemon=True)
    spinner.start()
    try:
        yield
    finally:
        ended.set()
        spinner.join()


def run(step: str, argv: list[str]) -> None:
    with progress(step), tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, **PINNED}
        # pip asks rustc for its version, and rustup would then make a folder in the home.
        if not Path.home().joinpath(".rustup").exists():
            env.setdefault("RUSTUP_HOME", scratch)
        done = subprocess.run(argv, cwd=CHECKOUT, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")[-3000:]
        sys.exit(f"{said}\ninstall.sh: the environment could not be built, for the cause above. Nothing was changed.")


def meerkat(venv: Path, arguments: list[str], home: Path) -> int:
    env = {**os.environ, "HOME": str(home)}
    # `uv run` puts its Python's folder first, which the service must not inherit.
    env["PATH"] = env.pop("MEERKAT_SHELL_PATH", env.get("PATH", os.defpath))
    if home != Path.home():
        # A named root takes over only what belongs to it, and not the TaskPanel in the real home.
        env.setdefault(f"{PREFIX}CONFIG_DIR", str(home / ".meerkat-taskpanel"))
    with subprocess.Popen([venv / "bin/python", "-I", "-m", "supervisor", *arguments], env=env) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:
                continue  # it got the signal too, and is putting things back


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    home = Path(options.prefix or os.environ.get(f"{PREFIX}TARGET_HOME") or Path.home()).expanduser().absolute()
    if options.demo or options.for_tests:
        venv, extras = (CHECKOUT / ".venv", "") if options.demo else (CHECKOUT / ".tools/venv", "[test,lint]")
        stamp = f"{CHECKOUT} {fingerprint(REQUIREMENTS)}"
        build(venv, ["--editable", f".{extras}"], stamp, with_uv=options.with_uv)
        return meerkat(venv, ["demo"], home) if options.demo else 0
    data = (not options.prefix and os.environ.get("XDG_DATA_HOME")) or home / ".local/share"
    versions, version = Path(data, "meerkat/versions").absolute(), fingerprint(source_files())
    command = command_for(options)
    if command[:2] == ["service", "install"] and not options.dry_run:
        build(versions / version, [requirement(versions)], version, with_uv=options.with_uv)
    usable = [stamp.parent for stamp in versions.glob(f"{version}/{COMPLETE}")]
    if command[:2] != ["service", "install"]:
        # What is installed is looked after by its own code, whatever state this checkout is in.
        usable = [*(marker.parent for marker in versions.glob("*/used-by.launcher")), *usable]
    if usable:
        return meerkat(usable[0], command, home)
    with tempfile.TemporaryDirectory(prefix="meerkat-") as scratch:
        build(Path(scratch, "venv"), ["."], version, with_uv=options.with_uv)
        return meerkat(Path(scratch, "venv"), command, home)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"install.sh: {error}. Put that right, then run this again.")
    except KeyboardInterrupt:
        sys.exit(130)
