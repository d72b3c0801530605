"""The keeper: the parent of one run, which outlives the supervisor.

    program FOLDER CONTROL_FD PROGRESS_FD DEADLINE UNWATCHED_LIMIT merge|split COMMAND...

The keeper copies the command's output into FOLDER, ends the command at the deadline, ends every process that the
command left, and then writes the exit status. It inherits three descriptors:

- The control pipe. The supervisor stops the run by writing one word to it, which is the reason.
- The progress pipe. The keeper writes a byte to wake the supervisor. The write fails if no supervisor is reading.
  Its last byte is LEAVING, since macOS wakes no reader when a named pipe's last writer exits.
- The card's lock. The command inherits it too, so that killing the keeper does not free the card.

Data in a pipe is lost when the pipe's last reader dies. So an agent's keeper forks a backup reader, which copies the
rest of the output if the keeper is killed. A result that the agent has written is then not paid for again.

Every import adds to each card's start, so this file imports little, and nothing of ours.
"""

import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same without the enums, which take as long to import as all the rest

SEGMENT_BYTES = 2 * 1024 * 1024
MAX_SEGMENTS = 16  # past this, the command waits until the supervisor has read and trimmed
MAX_STDERR_BYTES = 256 * 1024
GRACE = 5.0  # from SIGTERM to SIGKILL
GIVE_UP = 30.0  # how long to wait for a process that SIGKILL does not end
PROGRESS_INTERVAL = 5.0
RETRY_INTERVAL = 0.05
PR_SET_CHILD_SUBREAPER = 36
LEAVING = b"!"
CONFINED = "MEERKAT_SANDBOX"  # is in the environment of a run whose command is a sandbox


class Output:
    """The command's standard output, in segments named for their offsets."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.offset = 0
        self.file = -1
        self.room = 0
        self.pending = b""

    def take(self, pipe: int, *, bounded: bool) -> bool:
        """Take the next output from ``pipe``, and return False at its end.

        Linux splices the bytes straight into the file, so they are never only in memory, where a kill would lose them.
        """
        try:
            if sys.platform == "linux" and (self.room or self._next_segment(bounded)):
                moved = os.splice(pipe, self.file, self.room)
                self.offset += moved
                self.room -= moved
                return bool(moved)
        except OSError:
            pass
        self.pending = os.read(pipe, 65536)
        return bool(self.pending)

    def skip_to_end(self) -> None:
        for name in sorted(name for name in os.listdir(self.folder) if name.startswith("output."))[-1:]:
            self.offset = int(name.removeprefix("output.")) + os.path.getsize(f"{self.folder}/{name}")

    def flush(self, *, bounded: bool) -> None:
        """Write the pending output. What cannot be written stays pending, so a full disk loses no output."""
        try:
            while self.pending and (self.room or self._next_segment(bounded)):
                written = os.write(self.file, self.pending[: self.room])
                self.pending = self.pending[written:]
                self.offset += written
                self.room -= written
        except FileNotFoundError:
            self.pending = b""
        except OSError:
            return

    def sync(self) -> None:
        if self.file >= 0:
            os.fsync(self.file)

    def _next_segment(self, bounded: bool) -> bool:
        if bounded and sum(name.startswith("output.") for name in os.listdir(self.folder)) >= MAX_SEGMENTS:
            return False
        file = os.open(f"{self.folder}/output.{self.offset:015d}", os.O_WRONLY | os.O_CREAT, 0o600)
        if self.file >= 0:
            os.close(self.file)
        self.file, self.room = file, SEGMENT_BYTES
        return True


def save_stderr(folder: str, data: bytes) -> None:
    """Append to the run's stderr file. If it grows too large keep only its end, which tells why a command failed."""
    try:
        with open(f"{folder}/stderr", "a+b") as file:
            file.write(data)
            if file.tell() > MAX_STDERR_BYTES:
                file.seek(-MAX_STDERR_BYTES // 2, os.SEEK_END)
                end = file.read()
                file.truncate(0)
                file.write(end)
    except OSError:
        return


def write_record(path: str, fields: str, *, durable: bool) -> None:
    with open(f"{path}.tmp", "w") as file:
        file.write(f'{{"version": 1, {fields}}}\n')
        if durable:
            file.flush()
            os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)


def read_proc(path: str) -> bytes:
    try:
        with open(f"/proc/{path}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def stat_of(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat after the name. Empty if the process is gone, or the system has no /proc."""
    return read_proc(f"{pid}/stat").rpartition(b")")[2].split()


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and (stat := stat_of(int(name))):
            children.setdefault(int(stat[1]), []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


def send(how: int, targets: list[int]) -> None:
    for target in targets:
        try:  # noqa: SIM105 - contextlib is slow to import
            os.kill(target, how)
        except OSError:
            pass


def adopt_orphans() -> bool:
    """Make every process that the command leaves behind our child, however it detaches."""
    if sys.platform != "linux":
        return False
    try:
        import _ctypes  # without the wrappers of `ctypes`, which are slow to import

        prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
        return not _ctypes.call_function(prctl, (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    except (ImportError, AttributeError, OSError):
        return False


class Keeper:
    def __init__(self, folder: str, control: int, progress: int, deadline: float, unwatched_limit: float) -> None:
        self.folder, self.control, self.progress = folder, control, progress
        self.deadline = time.monotonic() + deadline
        self.unwatched_limit = unwatched_limit
        self.watched_at = time.monotonic()
        self.output = Output(folder)
        self.sees_orphans = adopt_orphans()
        self.child = 0
        self.code: int | None = None
        self.stopped_for = ""
        self.kill_at = float("inf")
        self.sent_sigterm: list[int] = []
        self.stdout = self.stderr = self.backup_reader = -1
        self.wakeup, signalled = os.pipe()
        os.set_blocking(signalled, False)
        signal.set_wakeup_fd(signalled, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for how in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(how, lambda *_: self.stop("stop"))

    def start(self, command: list[str], merge: bool) -> None:
        # Written first: a run without this file has surely not started, and may simply be started again.
        self.record_start()
        self.stdout, out = os.pipe()
        self.stderr, err = os.pipe()
        if not merge:
            self.fork_backup_reader(out, err)
        try:
            self.child = os.posix_spawnp(
                command[0],
                command,
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, out, 1), (os.POSIX_SPAWN_DUP2, out if merge else err, 2)],
                setpgroup=0,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT),
            )
        except OSError as error:
            os.write(out if merge else err, os.fsencode(f"Cannot start {command[0]}: {error.strerror}\n"))
            self.code = 127
        os.close(out)
        os.close(err)
        try:  # noqa: SIM105
            self.record_start()
        except OSError:
            pass

    def fork_backup_reader(self, *command_ends: int) -> None:
        """Fork a process that waits for the keeper to die, and then copies the rest of the output.

        The supervisor treats it like any other process that outlived its keeper. So it ignores SIGTERM, and exits when
        the output ends.
        """
        keeper_alive, self.backup_reader = os.pipe()
        try:
            if os.fork():
                return  # `keeper_alive` stays open here, so that dismissing a dead backup reader is no error
        except OSError:
            return
        try:
            for descriptor in (self.backup_reader, self.control, self.progress, *command_ends):
                os.close(descriptor)
            if not os.read(keeper_alive, 1):
                self.control = -1
                self.output.skip_to_end()
                until = min(self.deadline, time.monotonic() + self.unwatched_limit)
                while (self.stdout >= 0 or self.output.pending) and time.monotonic() < until:
                    self.handle_events(RETRY_INTERVAL)
        finally:
            os._exit(0)

    def dismiss_backup_reader(self) -> None:
        if self.backup_reader >= 0:
            os.write(self.backup_reader, b".")
            self.backup_reader = -1

    def record_start(self) -> None:
        began = b"".join(stat_of(self.child)[19:20]).decode()
        boot = read_proc("sys/kernel/random/boot_id").decode().strip()
        fields = f'"keeper": {os.getpid()}, "pid": {self.child}, "pid_start": "{began}", "boot": "{boot}"'
        write_record(f"{self.folder}/started.json", fields, durable=False)

    def stop(self, reason: str) -> None:
        if self.code is None and not self.stopped_for:
            self.stopped_for = reason

    def watch(self) -> None:
        while self.reap():
            now = time.monotonic()
            self.report_progress(now)
            if now >= self.deadline:
                self.stop("deadline")
            if now - self.watched_at >= self.unwatched_limit:
                self.stop("unwatched")
            if (self.stdout < 0 and not self.output.pending) or now >= self.kill_at:
                self.dismiss_backup_reader()
            if now >= self.kill_at + GIVE_UP:
                return
            is_ending = self.code is not None or bool(self.stopped_for)
            if is_ending:
                self.end_processes(now)
            is_waiting = is_ending or bool(self.output.pending)
            self.handle_events(
                RETRY_INTERVAL if is_waiting else min(PROGRESS_INTERVAL, self.unwatched_limit, self.deadline - now)
            )

    def reap(self) -> bool:
        """Collect the children that have exited, and return whether any process of the run is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child:
                    self.code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            if self.child and not self.sees_orphans:
                send(signal.SIGKILL, [-self.child])
            return False
        return True

    def end_processes(self, now: float) -> None:
        """Send SIGTERM to the run's processes, and SIGKILL once GRACE has passed.

        The command's group is signalled before the rest. Otherwise an agent would see its tool die, and make one more
        paid request.
        """
        self.kill_at = min(self.kill_at, now + GRACE)
        is_late = now >= self.kill_at
        targets = [-self.child] if self.code is None else []
        if targets and self.sees_orphans and CONFINED in os.environ and not is_late:
            targets = [] if self.sent_sigterm else self.group_inside_sandbox()
        if self.sees_orphans and (is_late or self.code is not None):
            targets += descendants()
        if is_late:
            send(signal.SIGKILL, targets)
        else:
            send(signal.SIGTERM, [target for target in targets if target not in self.sent_sigterm])
            self.sent_sigterm += targets

    def group_inside_sandbox(self) -> list[int]:
        """The command's group without bubblewrap, which would die of SIGTERM and take the exit status with it.

        It is empty until the command has started, since the sandbox's first process ignores the signal.
        """
        group = [pid for pid in descendants() if pid != self.child and stat_of(pid)[2:3] == [b"%d" % self.child]]
        return group if len(group) > 1 else []

    def report_progress(self, now: float, byte: bytes = b".") -> None:
        try:
            os.write(self.progress, byte)
        except OSError:
            return
        self.watched_at = now

    def handle_events(self, timeout: float, *, bounded: bool = True) -> bool:
        """Wait for output, a signal or a request to stop, and handle it. Return whether there was any."""
        # Descriptors from the supervisor may have numbers too high for `select.select`.
        poller = select.poll()
        for source in (self.control, self.wakeup, self.stderr, -1 if self.output.pending else self.stdout):
            if source >= 0:
                poller.register(source, select.POLLIN)
        ready = poller.poll(max(0, timeout) * 1000)
        for source, _ in ready:
            if source == self.stdout:
                self.stdout = source if self.output.take(source, bounded=bounded) else -1
                continue
            data = os.read(source, 65536)
            if source == self.control:
                self.stop("".join(filter(str.isalpha, data.decode("ascii", "ignore").partition("\n")[0])))
            elif source == self.stderr:
                self.stderr = source if data else -1
                if data:
                    save_stderr(self.folder, data)
        self.output.flush(bounded=bounded)
        return bool(ready)

    def finish(self) -> None:
        ended_at = time.time()
        # Bounded, since a process that we could not end may still be writing.
        for _ in range(64):
            while self.output.pending:
                self.handle_events(RETRY_INTERVAL, bounded=False)
            if not self.handle_events(0, bounded=False):
                break
        code = -signal.SIGKILL if self.code is None else self.code
        fields = f'"code": {code}, "stopped_for": "{self.stopped_for}", "ended_at": {ended_at}'
        while os.path.isdir(self.folder):
            try:
                self.output.sync()
                return write_record(f"{self.folder}/exit.json", fields, durable=True)
            except OSError:
                time.sleep(1)
        return None


def main(arguments: list[str]) -> None:
    folder, control, progress, deadline, unwatched_limit, streams, *command = arguments
    os.set_inheritable(int(control), False)
    os.set_inheritable(int(progress), False)
    keeper = Keeper(folder, int(control), int(progress), float(deadline), float(unwatched_limit))
    keeper.start(command, merge=streams == "merge")
    keeper.watch()
    keeper.finish()
    keeper.report_progress(time.monotonic(), LEAVING)
    os._exit(0)  # everything is written, and the supervisor is waiting for this exit
