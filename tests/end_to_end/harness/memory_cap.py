"""Plays a cgroup with a memory limit, and the kernel that enforces it."""

import contextlib
import os
import signal
import threading
from pathlib import Path

from harness import is_running, wait_until
from harness.load import children
from harness.mounts import launcher_with_mounts


def anonymous_bytes(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        return (resident - shared) * os.sysconf("SC_PAGESIZE")
    return 0


class MemoryCap:
    """A daemon that is started with `launcher` takes `folder` for the root of the cgroups.

    That says `shown`, or else `limit`. Above `limit`, the daemon's largest worker is killed.
    """

    def __init__(self, folder, limit, shown=None):
        self.launcher = launcher_with_mounts(["--bind", folder, "/sys/fs/cgroup"])
        self.kills = self.peak = 0
        self._folder, self._limit, self._closing = folder, limit, threading.Event()
        self._write("memory.max", shown or limit)
        self._write("memory.current", 0)
        self._write("memory.events", "oom_kill 0")

    def _write(self, name, value):
        draft = self._folder / f"draft-{name}"
        draft.write_text(f"{value}\n")
        draft.rename(self._folder / name)

    def _enforce(self, daemon):
        while not self._closing.wait(0.02):
            workers = children(daemon)
            used = sum(map(anonymous_bytes, [daemon, *workers]))
            self.peak = max(self.peak, used)
            self._write("memory.current", used)
            if used > self._limit:
                self.kill(max(workers, key=anonymous_bytes))

    def kill(self, victim):
        self.kills += 1
        self._write("memory.events", f"oom_kill {self.kills}")
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        wait_until(lambda: not is_running(victim), "the process to die")

    @contextlib.contextmanager
    def enforced_on(self, daemon):
        kernel = threading.Thread(target=self._enforce, args=[daemon.process.pid])
        kernel.start()
        try:
            yield
        finally:
            self._closing.set()
            kernel.join()
