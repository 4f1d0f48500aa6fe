#!/usr/bin/env python3
"""Measures how long stored channels take to come back after their daemon is killed or stopped,
and how many frames they drop then and when a worker is killed.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import flags
import inputs
from live import make_source
from live_streams import RATE, TS_PACKET, read_frames
from programs import LONGEST_START_SECONDS, Command, Failed, Json, Programs

DATAGRAM_BYTES = 64 * TS_PACKET
# Frames may be dropped for as long as a channel works off its backlog.
CATCH_UP_SECONDS = 12


def free_ports(count: int) -> list[int]:
    """Below those that Linux hands out, which a sender could take while the daemon is down."""
    def is_free(port: int) -> bool:
        with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return True
        return False
    return list(itertools.islice(filter(is_free, range(32000, 32768)), count))


@contextlib.contextmanager
def broadcasting(source: Path, ports: list[int]) -> Iterator[None]:
    """Sends the stream to each port, in real time and over and over."""
    stop = threading.Event()

    def send() -> None:
        began = time.monotonic()
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for number, frame in enumerate(itertools.cycle(read_frames(source))):
                if stop.wait(max(began + number / RATE - time.monotonic(), 0)):
                    return
                for at, port in itertools.product(range(0, len(frame), DATAGRAM_BYTES), ports):
                    sender.sendto(frame[at:at + DATAGRAM_BYTES], ("127.0.0.1", port))

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Station:
    """A daemon that can be started again with the same state."""

    def __init__(self, programs: Programs, folder: Path, catch_up_seconds: float) -> None:
        self._programs, self._folder, self._catch_up_seconds = programs, folder, catch_up_seconds
        self._address = f"unix:{folder}/socket"
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._programs.daemon, "--listen", self._address, "--media-root", self._folder,
             "--state-dir", self._folder / "state", "--log-level", "error"],
            stdin=subprocess.DEVNULL)

    def channel(self, *arguments: object) -> list[Json]:
        command = [self._programs.cli, "channel", *arguments, "--json", "--server", self._address]
        return list(json.loads(Command(command).run().stdout)["channels"])

    def wait_until_on_air(self, count: int) -> list[Json]:
        """Until so many channels have written a segment since they were started."""
        deadline = time.monotonic() + LONGEST_START_SECONDS
        while time.monotonic() < deadline and self.process.poll() is None:
            with contextlib.suppress(Failed):
                on_air = [channel for channel in self.channel("list") if channel["state"] == "LIVE"
                          and channel["status"]["outputs"][0]["state"] == "WRITING"]
                if len(on_air) == count:
                    return on_air
            time.sleep(0.2)
        raise Failed("the channels did not all come on air")

    def restart(self, by: signal.Signals, count: int) -> Json:
        signalled = time.monotonic()
        self.process.send_signal(by)
        self.process.wait(LONGEST_START_SECONDS)
        gone, written = time.monotonic(), time.time()
        self.process = self._start()
        self.wait_until_on_air(count)
        back = time.monotonic()
        listings = self._folder.glob("*/tv-v1-list.m3u8")
        if sum(path.stat().st_mtime > written for path in listings) != count:
            raise Failed("a channel is said to be on air, but its playlist is old")
        return {"exit_seconds": round(gone - signalled, 1), "back_seconds": round(back - gone, 1),
                **self._after_catching_up(count, dropped_before=0)}

    def kill_worker(self, count: int) -> Json:
        dropped = sum(one["status"]["dropped_frames"] for one in self.wait_until_on_air(count))
        devices = self._programs.devices(self._address)
        busiest = max(devices, key=lambda one: int(one["running_tasks"]))
        os.kill(busiest["worker_pid"], signal.SIGKILL)
        return self._after_catching_up(count, dropped)

    def _after_catching_up(self, count: int, dropped_before: int) -> Json:
        time.sleep(self._catch_up_seconds)
        statuses = [channel["status"] for channel in self.wait_until_on_air(count)]
        return {"dropped_frames": sum(one["dropped_frames"] for one in statuses) - dropped_before,
                "devices": sorted({device for one in statuses for device in one["devices"]})}


def measure(programs: Programs, scratch: Path, arguments: argparse.Namespace) -> None:
    folder = (arguments.inputs or scratch / "inputs").resolve()
    inputs.make_missing(programs, folder, [inputs.MINUTE], arguments.source, arguments.smoke)
    ports = free_ports(arguments.channels)
    with broadcasting(make_source(programs, folder, arguments.smoke), ports):
        station = Station(programs, scratch, 2 if arguments.smoke else CATCH_UP_SECONDS)
        try:
            station.wait_until_on_air(0)
            for port in ports:
                station.channel("create", f"tv{port}", f"udp://127.0.0.1:{port}",
                                scratch / f"{port}/tv.m3u8", "--height", 360, "--preset", "fast")
            station.wait_until_on_air(len(ports))
            for by in signal.SIGKILL, signal.SIGTERM:
                print(by.name, json.dumps(station.restart(by, len(ports))), flush=True)
            print("worker", json.dumps(station.kill_worker(len(ports))), flush=True)
        finally:
            station.process.kill()
            station.process.wait()


def main() -> int:
    parser = flags.new_parser(__doc__)
    parser.add_argument("--channels", type=int, default=50, help="how many (default: 50)")
    arguments = flags.parse(parser)
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-", dir="/tmp",
                                     ignore_cleanup_errors=True) as scratch:
        try:
            measure(programs, Path(scratch), arguments)
        except (Failed, OSError) as failure:
            print(f"channels: {failure}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
