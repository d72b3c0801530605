"""Stand-ins for systemctl, launchctl and crontab that hold TaskPanel's units. They keep files, and run nothing."""

import os
import plistlib
import shlex
from pathlib import Path

JOBS = {
    "session": ["loop", "session"],
    "ping": ["loop", "run", "--ping-once"],
    "continue": ["loop", "run", "--continue-once"],
    "subscribe": ["loop", "subscribe"],
}
CLOCKS = ("ping", "continue")
AGENT_DIRS = {"claude": ".claude", "codex": ".codex", "pi": ".agents"}

SYSTEMCTL = """
verb=$2; shift 2
case $verb in
show)
    for unit; do
        case $unit in -*) continue ;; esac
        active=inactive enabled=disabled
        [ ! -e "$unit.active" ] || active=active
        [ ! -e "$unit.enabled" ] || enabled=enabled
        printf 'Id=%s\\nActiveState=%s\\nUnitFileState=%s\\nFragmentPath=\\n\\n' "$unit" $active $enabled
    done ;;
enable) : >"$1.enabled" ;;
start) : >"$1.active" ;;
disable) rm -f "$1.enabled" ;;
stop) [ ! -e "$1.stuck" ] || { echo "Failed to stop $1: Access denied" >&2; exit 1; }; rm -f "$1.active" ;;
*) echo "Failed to connect to bus" >&2; exit 1 ;;
esac
"""
# As on a Mac, a job is still there when bootout returns. Here it goes once it has been asked about.
LAUNCHCTL = """
label=${2#gui/*/}
case $1 in
list) for job in *.job; do [ ! -e "$job" ] || printf -- '-\\t0\\t%s\\n' "${job%.job}"; done ;;
print)
    [ -e "$label.job" ] || exit 113
    cat "$label.job"
    [ ! -e "$label.leaving" ] || { echo "state = SIGTERMed"; rm "$label.job" "$label.leaving"; } ;;
bootout) [ -e "$label.job" ] && : >"$label.leaving" ;;
disable) : >"$label.disabled" ;;
enable) rm -f "$label.disabled" ;;
bootstrap)
    label=$(sed -n '/<key>Label</{n;s/.*<string>\\(.*\\)<.*/\\1/p;}' "$3")
    [ ! -e "$label.disabled" ] && [ ! -e "$label.job" ] && cp "$label.shown" "$label.job" ;;
*) exit 1 ;;
esac
"""
CRONTAB = """
[ ! -e unreadable ] || { echo "crontab: Permission denied" >&2; exit 1; }
case $1 in
-l) [ -e table ] || { echo "no crontab for user" >&2; exit 1; }; cat table ;;
-r) rm table ;;
-) cat >table.new && mv table.new table ;;
*) exit 1 ;;
esac
"""


class OldManagers:
    """Making one puts the stand-ins first on the test's PATH. Making another keeps what is loaded."""

    def __init__(self, home):
        self.home = home
        self.folder = home.parent / "old-managers"
        self.crontab = self.folder / "table"
        self.folder.mkdir(exist_ok=True)
        for name, script in {"systemctl": SYSTEMCTL, "launchctl": LAUNCHCTL, "crontab": CRONTAB}.items():
            _write(home / "bin" / name, f"#!/bin/sh\ncd {shlex.quote(str(self.folder))}{script}").chmod(0o755)

    def load(self, scheduler, program_root, state_dir, *, kind="claude", agent="Worker", jobs=tuple(JOBS), more=()):
        """Render the units as TaskPanel's installer does, and load them. With no scheduler, only render them."""
        rendered = self.home / AGENT_DIRS[kind] / "scheduling"
        flags = ["--actor-kind", kind, "--agent", agent, "--state-dir", str(state_dir), *map(str, more)]
        commands = {job: ["/usr/bin/node", f"{program_root}/src/cli/index.mjs", *JOBS[job], *flags] for job in jobs}
        for job, command in commands.items():
            self._systemd(rendered, job, command, is_loaded=scheduler == "systemd")
            self._launchd(rendered, f"{agent}.{kind}.{job}", command, is_loaded=scheduler == "launchd")
        lines = [f"* * * * * {shlex.join(commands[job])} >/dev/null 2>&1\n" for job in CLOCKS if job in commands]
        text = "".join(["PATH=/usr/bin:/bin\n", *lines])
        _write(rendered / "cron/meerkat-taskpanel.cron", text)
        if scheduler == "cron":
            marker = f"meerkat-taskpanel (~/{AGENT_DIRS[kind]})"
            self.add_to_crontab(f"# >>> {marker} >>>\n{text}# <<< {marker} <<<\n".encode())

    def add_to_crontab(self, lines):
        with self.crontab.open("ab") as table:
            table.write(lines)

    def load_systemd_unit(self, name):
        for state in ("active", "enabled"):
            (self.folder / f"{name}.{state}").touch()

    def load_launchd_job(self, label, command=(), plist=None):
        arguments = "".join(f"\t\t{word}\n" for word in command)
        shown = f"gui/{os.getuid()}/{label} = {{\n\tpath = {plist}\n\targuments = {{\n{arguments}\t}}\n}}\n"
        for suffix in ("job", "shown"):
            _write(self.folder / f"{label}.{suffix}", shown)

    def refuse_to_stop(self, systemd_unit):
        (self.folder / f"{systemd_unit}.stuck").touch()

    def break_crontab(self):
        (self.folder / "unreadable").touch()

    def state(self):
        """All that the three schedulers hold."""
        return {file.name: file.read_bytes() for file in self.folder.iterdir() if file.suffix != ".shown"}

    def _systemd(self, rendered, job, command, is_loaded):
        name = f"meerkat-taskpanel-{job}"
        words = " ".join(f'"{word}"'.replace("%", "%%") for word in command)
        for folder in (rendered / "systemd", *([self.home / ".config/systemd/user"] if is_loaded else [])):
            _write(folder / f"{name}.service", f"[Service]\nExecStart={words}\n[Install]\nWantedBy=default.target\n")
            if job in CLOCKS:
                _write(folder / f"{name}.timer", "[Timer]\nOnUnitActiveSec=60s\n[Install]\nWantedBy=timers.target\n")
        if is_loaded:
            self.load_systemd_unit(f"{name}.{'timer' if job in CLOCKS else 'service'}")

    def _launchd(self, rendered, name, command, is_loaded):
        label = f"com.meerkat-taskpanel.{name}"
        plist = rendered / f"launchd/com.meerkat-taskpanel.{name.rpartition('.')[2]}.plist"
        _write(plist, plistlib.dumps({"Label": label, "ProgramArguments": command}).decode())
        if is_loaded:
            self.load_launchd_job(label, command, plist)


def _write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file
