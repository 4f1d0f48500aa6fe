"""Runs the programs under measurement."""

import contextlib
import json
import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LONGEST_COMMAND_SECONDS = 3600
LONGEST_START_SECONDS = 120

Json = dict[str, Any]


class Failed(Exception):
    """A program failed."""


@dataclass(frozen=True)
class Command:
    arguments: Sequence[object]
    env: dict[str, str] = field(default_factory=dict)

    def run(self) -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                [str(a) for a in self.arguments], env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL, capture_output=True, errors="replace",
                timeout=LONGEST_COMMAND_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failed(str(error)) from error
        if done.returncode != 0:
            words = "; ".join(done.stderr.strip().splitlines()[:3])
            raise Failed(words or f"exit status {done.returncode}")
        return done


@dataclass(frozen=True)
class Batch:
    seconds: float
    # Of the commands themselves: a running daemon's work is not in it.
    cpu_seconds: float
    # Of everything that ran on the machine.
    machine_cpu_seconds: float
    outputs: list[str]


def run_batch(commands: Sequence[Command], at_once: int) -> Batch:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def machine_cpu_seconds() -> float:
        user, nice, system = Path("/proc/stat").read_text().split()[1:4]
        return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")

    cpu_before, machine_before, before = cpu_seconds(), machine_cpu_seconds(), time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        outputs = [done.stdout for done in pool.map(Command.run, commands)]
    return Batch(time.perf_counter() - before, cpu_seconds() - cpu_before,
                 machine_cpu_seconds() - machine_before, outputs)


@contextlib.contextmanager
def batch_load(job_into: Callable[[Path], Command], scratch: Path, jobs: int) -> Iterator[None]:
    """Keeps that many batch jobs running."""
    stop = threading.Event()
    failures: list[int] = []

    def repeat(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        command = job_into(folder)
        while not stop.is_set() and not failures:
            with subprocess.Popen([str(a) for a in command.arguments], stdin=subprocess.DEVNULL,
                                  stdout=subprocess.DEVNULL,
                                  env={**os.environ, **command.env}) as job:
                while job.poll() is None and not stop.wait(0.05):
                    pass
                if job.returncode:
                    failures.append(job.returncode)
                job.kill()

    threads = [threading.Thread(target=repeat, args=[scratch / f"batch{n}"]) for n in range(jobs)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    if failures:
        raise Failed(f"a batch job ended with status {failures[0]}")


@dataclass(frozen=True)
class Programs:
    daemon: Path
    cli: Path
    ffmpeg: Path

    def ffmpeg_command(self, *arguments: object, level: str = "error") -> Command:
        return Command([self.ffmpeg, "-nostdin", "-nostats", "-y", "-v", level, *arguments])

    def devices(self, server: str) -> list[Json]:
        answer = Command([self.cli, "devices", "--json", "--server", server]).run().stdout
        return list(json.loads(answer)["devices"])

    @contextlib.contextmanager
    def serving(self, flags: Sequence[object]) -> Iterator[str]:
        """Runs a daemon, and gives its address once its devices have started and been tested."""
        with tempfile.TemporaryDirectory(prefix="transcoded-bench-", dir="/tmp") as folder:
            address = f"unix:{folder}/socket"
            process = subprocess.Popen(
                [self.daemon, "--listen", address, "--state-dir", folder, "--log-level", "error",
                 *map(str, flags)], stdin=subprocess.DEVNULL)
            try:
                self._wait_until_started(process, address, "--no-self-test" not in flags)
                yield address
            finally:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(LONGEST_START_SECONDS)
                process.kill()

    def _wait_until_started(self, process: subprocess.Popen[bytes], address: str,
                            self_test: bool) -> None:
        def is_busy(device: Json) -> bool:
            if self_test and device["uuid"] and device["state"] == "READY":
                return not device["self_tested"]
            return bool(device["state"] == "STARTING")

        deadline = time.monotonic() + LONGEST_START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(Failed):
                if not any(map(is_busy, self.devices(address))):
                    return
            time.sleep(0.05)
        raise Failed("the daemon did not start")
