"""FFmpeg as the other end of a live stream on loopback, and channels to aim it at."""

import json
import re
import subprocess
from pathlib import Path

from harness import PATIENCE, wait_until
from harness.load import children
from harness.media import ffmpeg_for
from harness.ports import free_port

PASSPHRASE = "open-sesame-0123"
STREAM_KEY = "key-4f9a1c77"


def port_of(url):
    return int(url.split("/")[2].partition("?")[0].rpartition(":")[2])


def is_bound(url):
    """Looks without connecting. On a shared port, it tells only that some channel listens."""
    port = port_of(url)
    table, state = ("tcp", "0A") if url.startswith("rtmp") else ("udp", "07")
    rows = (line.split() for line in Path(f"/proc/net/{table}").read_text().splitlines()[1:])
    return any(row[1].endswith(f":{port:04X}") and row[3] == state for row in rows)


def urls(protocol):
    """What the listener is given, and what its peer."""
    place = f"{protocol}://127.0.0.1:{free_port()}"
    if protocol == "srt":
        # A long latency rides out a loaded machine.
        options = f"passphrase={PASSPHRASE}&latency=1000000"
        return f"{place}?mode=listener&{options}", f"{place}?{options}"
    if protocol == "rtmp":
        return f"{place}/live/{STREAM_KEY}?listen=1", f"{place}/live/{STREAM_KEY}"
    return place, f"{place}?pkt_size=1316"


class Peers:
    """Runs FFmpeg, and kills what is left of it when closed."""

    def __init__(self):
        self._started = []

    def start(self, *arguments, **options):
        command = [ffmpeg_for(arguments), "-nostdin", "-y", "-v", "error", *map(str, arguments)]
        self._started.append(subprocess.Popen(command, **options))
        return self._started[-1]

    @staticmethod
    def _end(url):
        """FFmpeg takes RTMP's `listen` as a flag, not in the URL."""
        plain = url.removesuffix("?listen=1")
        return ["-listen", 1] * (plain != url), plain

    def send(self, source, url, loop=False, rate=1):
        flags, url = self._end(url)
        return self.start("-readrate", rate, "-stream_loop", -1 if loop else 0, "-i", source,
                          "-c", "copy", "-f", "flv" if url.startswith("rtmp") else "mpegts",
                          *flags, url, stdout=subprocess.PIPE)

    def receive(self, url, path):
        flags, plain = self._end(url)
        receiver = self.start(*flags, "-i", plain, "-c", "copy", path)
        wait_until(lambda: is_bound(url), "the receiver to listen")
        return receiver

    def close(self):
        for process in self._started:
            process.kill()
            process.wait(PATIENCE)


def start_channel(cli, source, output, *flags, preset="fastest", **options):
    return cli.start("run", source, output, "--live", "--preset", preset, "--json", *flags,
                     **options)


def listen(cli, url, output, *flags):
    """For the first channel on a port."""
    channel = start_channel(cli, url, output, *flags)
    wait_until(lambda: is_bound(url) or channel.poll() is not None, "the channel to listen")
    assert channel.poll() is None, channel.stderr.read()
    return channel


def count_listeners(daemon, url):
    """How many channels have ever taken a key on the URL's port."""
    return len(re.findall(rf" listens on {url.partition(':')[0]}://\S*:{port_of(url)}\b",
                          daemon.log()))


def listen_beside(daemon, url, output, *flags):
    """For a channel on a port that may be open already."""
    before = count_listeners(daemon, url)
    channel = start_channel(daemon.cli, url, output, *flags)
    wait_until(lambda: count_listeners(daemon, url) > before or channel.poll() is not None,
               "the channel to take its key")
    assert channel.poll() is None, channel.stderr.read()
    return channel


def report_of(channel):
    """Waits for a channel to succeed, and returns its JSON."""
    text, errors = channel.communicate(timeout=PATIENCE)
    assert channel.returncode == 0, errors
    return json.loads(text)


def _pids_with(daemon, flag):
    def has_flag(pid):
        try:
            return flag in Path(f"/proc/{pid}/cmdline").read_bytes()
        except (FileNotFoundError, ProcessLookupError):
            return False
    return list(filter(has_flag, children(daemon.process.pid)))


def channel_pids(daemon):
    return _pids_with(daemon, b"--channel")


def gateway_pids(daemon):
    return _pids_with(daemon, b"--gateway")


def count_segments(folder):
    """Of the video that has the most, expired ones included."""
    return max([0, *(int(path.stem.rpartition("-")[2].partition(".")[0])
                     for path in folder.glob("[!.]*.m4s"))])
