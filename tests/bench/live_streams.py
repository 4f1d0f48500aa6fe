"""Plays a transport stream in real time into programs, and times each frame's way back out."""

import contextlib
import fcntl
import os
import selectors
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from programs import Command

RATE = 30
TS_PACKET = 188
VIDEO_PID = 0x100
PIPE_BYTES = 1 << 20


def _video_packets(data: bytes) -> Iterator[tuple[int, int | None]]:
    """The offset of each TS packet of the video, with the PTS of any frame that begins in it."""
    for at in range(0, len(data) - TS_PACKET + 1, TS_PACKET):
        if (data[at + 1] & 0x1F) << 8 | data[at + 2] != VIDEO_PID or not data[at + 3] & 0x10:
            continue
        pts = None
        if data[at + 1] & 0x40:
            pes = at + 4 + (data[at + 4] + 1 if data[at + 3] & 0x20 else 0)
            a, b, c, d, e = data[pes + 9:pes + 14]
            pts = (a & 0x0E) << 29 | b << 22 | (c & 0xFE) << 14 | d << 7 | e >> 1
        yield at, pts


def read_frames(path: Path) -> list[memoryview]:
    """The stream, cut where each frame begins. Sound goes with the frame before it."""
    data = path.read_bytes()
    cuts = [0, *[at for at, pts in _video_packets(data) if pts is not None][1:], len(data)]
    return [memoryview(data)[begin:end] for begin, end in zip(cuts, cuts[1:])]


class Stream:
    """One program between two pipes."""

    def __init__(self, command: Command, frames: list[memoryview]) -> None:
        self._errors = tempfile.TemporaryFile()
        stdin, self._input = os.pipe()
        self.output, stdout = os.pipe()
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(self._input, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        os.set_blocking(self._input, False)
        self._process = subprocess.Popen([str(a) for a in command.arguments], stdin=stdin,
                                         stdout=stdout, stderr=self._errors,
                                         env={**os.environ, **command.env})
        os.close(stdin)
        os.close(stdout)
        self._frames = frames
        self._unsent = memoryview(b"")
        self._unread = b""
        self._first_pts: int | None = None
        self._current = 0
        self.next_due = time.monotonic()
        self.error: str | None = None
        # By frame: when it was due to go in, and when the last of its bytes came out.
        self.due: list[float] = []
        self.out: dict[int, float] = {}

    def forgive(self) -> None:
        """Lets the source go on from now, as if it had never been held back."""
        self.next_due = max(self.next_due, time.monotonic())

    def write(self) -> None:
        # A source does not start before its program has.
        if not self.out and self._unsent:
            self.forgive()
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            while self._unsent or self.next_due <= time.monotonic():
                if not self._unsent:
                    self.due.append(self.next_due)
                    self.next_due += 1 / RATE
                    self._unsent = self._frames[(len(self.due) - 1) % len(self._frames)]
                self._unsent = self._unsent[os.write(self._input, self._unsent):]

    def read(self) -> None:
        more, now = os.read(self.output, PIPE_BYTES), time.monotonic()
        if not more:
            self._process.wait()
            self._errors.seek(0)
            self.error = self._errors.readline().decode(errors="replace").strip() or "it ended"
        data = self._unread + more
        self._unread = data[len(data) - len(data) % TS_PACKET:]
        for _, pts in _video_packets(data):
            if pts is not None:
                self._first_pts = pts if self._first_pts is None else self._first_pts
                self._current = round((pts - self._first_pts) * RATE / 90_000)
            self.out[self._current] = now

    def delays(self, begin: float, end: float) -> list[float]:
        """Of the frames that were due in that time. One that has not come out takes for ever."""
        known = [self.out.get(n, float("inf")) - due for n, due in enumerate(self.due)
                 if begin <= due < end]
        return known + [float("inf")] * (self.next_due < end)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._input)
        os.close(self.output)
        self._errors.close()


class Streams:
    """Any number of them, all served by the calling thread."""

    def __init__(self, command: Command, frames: list[memoryview]) -> None:
        self._command, self._frames = command, frames
        self._selector = selectors.DefaultSelector()
        self.all: list[Stream] = []

    def resize(self, count: int) -> None:
        kept = [stream for stream in self.all if not stream.error][:count]
        for stream in [stream for stream in self.all if stream not in kept]:
            if not stream.error:
                self._selector.unregister(stream.output)
            self.all.remove(stream)
            stream.close()
        while len(self.all) < count:
            self.all.append(stream := Stream(self._command, self._frames))
            self._selector.register(stream.output, selectors.EVENT_READ, stream)
            self.play(1 / RATE / 3)

    def play(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            running = [stream for stream in self.all if not stream.error]
            wake = min([end, *(max(stream.next_due, now + 0.001) for stream in running)])
            for key, _ in self._selector.select(wake - now):
                key.data.read()
                if key.data.error:
                    self._selector.unregister(key.fd)
            for stream in running:
                stream.write()

    def error(self) -> str | None:
        return next((stream.error for stream in self.all if stream.error), None)

    def close(self) -> None:
        self.resize(0)
        self._selector.close()
