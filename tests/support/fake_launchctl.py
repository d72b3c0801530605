"""A stand-in for macOS's launchctl that really runs a plist's program, and has the real one's reported races.

Each loaded job is a watcher process that holds the job's lock. As on a Mac, ``bootout`` returns while the job is
still loaded, ``bootstrap`` fails until it has gone, and ``kickstart`` does not read the plist again.
"""

import fcntl
import os
import plistlib
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

UNLOAD_SECONDS = 0.5
THROTTLE_SECONDS = 0.2
NO_SUCH_PROCESS, REFUSED, NOT_FOUND, DISABLED, NO_DOMAIN = 3, 5, 113, 119, 125
SESSIONS = {"gui": "Aqua", "user": "Background"}


@dataclass(frozen=True)
class FakeLaunchd:
    folder: Path

    def fail_bootstrap(self, times):
        (self.folder / "failures").write_text(str(times))

    def end_desktop_session(self):
        (self.folder / "headless").touch()

    def calls(self):
        return [line.split()[0] for line in (self.folder / "calls").read_text().splitlines()]

    def loaded(self):
        """Such as ``gui/com.example.job``."""
        return sorted(path.stem.replace("@", "/") for path in self.folder.glob("*.job") if watcher_of(path))

    def disabled(self):
        return sorted(path.stem for path in self.folder.glob("*.disabled"))


def install_launchctl(programs, folder, python=sys.executable):
    folder.mkdir()
    script = shutil.copy(__file__, folder)
    (programs / "launchctl").write_text(
        f'#!/bin/sh\nexec {shlex.join([python, "-I", "-S", script, str(folder)])} "$@"\n'
    )
    (programs / "launchctl").chmod(0o755)
    return FakeLaunchd(folder)


def watcher_of(job_file):
    with suppress(FileNotFoundError), job_file.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(file.read())
    return None


def watch(job):
    """Keep the job alive until SIGTERM. SIGUSR1 restarts it."""
    env = {"HOME": os.environ["HOME"], "PATH": "/usr/bin:/bin:/usr/sbin:/sbin", **job.get("EnvironmentVariables", {})}
    while signal.SIGTERM not in signal.sigpending():
        with open(job["StandardOutPath"], "ab") as out, open(job["StandardErrorPath"], "ab") as err:
            process = subprocess.Popen(
                job["ProgramArguments"],
                cwd=job.get("WorkingDirectory", "/"),
                env=env,
                stdout=out,
                stderr=err,
                process_group=0,
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, []),
            )
        while process.poll() is None and not signal.sigpending():
            time.sleep(0.02)
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(job.get("ExitTimeOut", 5))
        process.kill()
        process.wait()
        if not job.get("AbandonProcessGroup"):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        if signal.SIGUSR1 in signal.sigpending():
            signal.sigwait([signal.SIGUSR1])
        elif job.get("KeepAlive") is True:
            time.sleep(THROTTLE_SECONDS)
        elif signal.sigwait([signal.SIGTERM, signal.SIGUSR1]) == signal.SIGTERM:
            break
    time.sleep(UNLOAD_SECONDS)


def bootstrap(folder, kind, plist):
    failures = folder / "failures"
    if failures.exists() and (left := int(failures.read_text())):
        failures.write_text(str(left - 1))
        return REFUSED
    job = plistlib.loads(plist.read_bytes())
    job_file = folder / f"{kind}@{job['Label']}.job"
    if (folder / f"{job['Label']}.disabled").exists():
        return DISABLED
    wrong_session = job.get("LimitLoadToSessionType", "Aqua") != SESSIONS[kind]
    if watcher_of(job_file) or wrong_session or plist.stat().st_mode & 0o022:
        return REFUSED
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
    with job_file.open("w") as file:
        if pid := os.fork():
            print(pid, file=file, flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)  # the watcher shares this descriptor, and so keeps the lock
            return 0
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        watch(job)
    return 0


def launchctl(folder, verb, *arguments):
    with (folder / "calls").open("a") as calls:
        print(verb, *arguments, file=calls)
    target, *rest = (argument for argument in arguments if argument != "-k")
    kind, uid, label = [*target.split("/"), None][:3]
    if int(uid) != os.getuid() or (kind == "gui" and (folder / "headless").exists()):
        return NO_DOMAIN
    watcher = watcher_of(folder / f"{kind}@{label}.job")
    match verb:
        case "print":
            return 0 if watcher or label is None else NOT_FOUND
        case "bootstrap":
            return bootstrap(folder, kind, Path(*rest))
        case "bootout" | "kickstart" if not watcher:
            return NO_SUCH_PROCESS if verb == "bootout" else NOT_FOUND
        case "bootout":
            os.kill(watcher, signal.SIGTERM)
        case "kickstart" if "-k" in arguments:
            os.kill(watcher, signal.SIGUSR1)
        case "disable":
            (folder / f"{label}.disabled").touch()
        case "enable":
            (folder / f"{label}.disabled").unlink(missing_ok=True)
        case _:
            raise NotImplementedError(verb)
    return 0


if __name__ == "__main__":
    if code := launchctl(Path(sys.argv[1]), *sys.argv[2:]):
        print(f"{sys.argv[2].title()} failed: {code}", file=sys.stderr)
    sys.exit(code)
