"""A camera whose pictures tell the time, a disk that can be filled, and a channel's state."""

import subprocess
import time
from pathlib import Path

import pytest

from harness import PATIENCE, wait_until
from harness.mounts import launcher_with_mounts, small_disk
from harness.numbered import numbered_clip

RATE = 10
# The number that a black picture shows.
SLATE = 0


def camera_clip(media):
    return numbered_clip(media, "camera.mp4", "-bf", 0, "-ar", 48000, seconds=400, rate=RATE,
                         gop=RATE, audio=True)


class Camera:
    """Sends pictures that are numbered by the clock, from `first` on, even while it is off."""

    def __init__(self, media, peers, url, first=RATE):
        self._clip = camera_clip(media)
        self._peers, self._url, self._process = peers, url, None
        self._zero = time.time() - first / RATE
        self.switch_on()

    def number(self, at=None):
        """Of the picture that it takes at that time, or now."""
        return int(((at or time.time()) - self._zero) * RATE)

    def switch_on(self):
        second = round(time.time() - self._zero)
        self._zero = time.time() - second
        form = {"rtmp": ["flv"], "rtsp": ["rtsp", "-rtsp_transport", "tcp"]}
        self._process = self._peers.start("-re", "-ss", second, "-i", self._clip, "-c", "copy",
                                          "-f", *form.get(self._url[:4], ["mpegts"]), self._url)

    def switch_off(self):
        self._process.kill()
        self._process.wait(PATIENCE)


class SmallDisk:
    """Only programs that are started with `launcher` have it, at `folder`. Tests look at `seen`."""

    def __init__(self, folder, stack, size="32m"):
        folder.mkdir()
        mounting = launcher_with_mounts(small_disk(folder, size))
        holder = subprocess.Popen([*mounting, "sleep", "3600"])
        stack.callback(holder.wait)
        stack.callback(holder.kill)
        wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", "the disk")
        self.folder, self.seen = folder, Path(f"/proc/{holder.pid}/root{folder}")
        self.launcher = ["nsenter", "--target", str(holder.pid), "--user", "--mount",
                         "--preserve-credentials"]

    def fill(self):
        """Call it again to take what has been freed since."""
        with open(self.seen / "ballast", "ab", buffering=0) as ballast, pytest.raises(OSError):
            while True:
                ballast.write(bytes(1 << 16))

    def empty(self):
        (self.seen / "ballast").unlink()


def show(daemon, name="tv"):
    [channel] = daemon.cli.json("channel", "show", name)["channels"]
    return channel


def wait_for(daemon, condition, what, name="tv"):
    """Returns the channel once it runs and meets the condition."""
    def look():
        time.sleep(0.1)
        channel = show(daemon, name)
        return channel if channel.get("status") and condition(channel) else None
    return wait_until(look, what)


def output_states(channel):
    return [output["state"] for output in channel["status"]["outputs"]]


def wait_until_on_air(daemon, state="LIVE", name="tv"):
    return wait_for(daemon, lambda c: c["state"] == state and set(output_states(c)) == {"WRITING"},
                    f"every output to be written, and {state}", name)


def run_for(daemon, seconds, name="tv"):
    began = wait_for(daemon, bool, "the channel", name)["status"].get("position") or 0
    return wait_for(daemon, lambda c: (c["status"].get("position") or 0) >= began + seconds,
                    "the channel to go on", name)


def runs_of(numbers):
    """[first, last] of each run of consecutive pictures. A run of the slate is [SLATE, SLATE]."""
    runs = []
    for number in numbers:
        if runs and number == (SLATE if runs[-1][1] == SLATE else runs[-1][1] + 1):
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs
